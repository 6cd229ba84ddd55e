"""Carry a tray by its two handles, level enough that a loose cube stays on it.

Two locked grippers on one rigid tray make a closed chain, in which a millimetre of disagreement is tens of newtons. The
tray turns by up to 90°, and may never tilt by over 0.26 rad. It is done within 2 cm and 0.05 rad of its goal.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator
from typing_extensions import override

from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.robot.tools import HAND_E
from prism_core.settings.schema import Number, metres
from prism_planner.costs import terms
from prism_planner.scene.objects import Body, box
from prism_planner.scene.poses import downward
from prism_planner.scene.truth import Truth
from prism_planner.tasks import conditions as when
from prism_planner.tasks import moves, paper
from prism_planner.tasks.parameters import Mass, Material, Parameters, Seconds
from prism_planner.tasks.phase import Phase
from prism_planner.tasks.task import Region, Task

FLOOR = (0.30, 0.22, 0.01)
HANDLE = (0.012, 0.10, 0.07)  # an upright grip at each end, which the fingers straddle
CUBE = 0.04
MAX_TILT = 0.26

Side = Annotated[Number, metres(0.1, 0.6)]
Thickness = Annotated[Number, metres(0.002, 0.02)]


def _with_floor(size: Any) -> Any:
    return (*size, FLOOR[2]) if isinstance(size, list | tuple) and len(size) == 2 else size


class TrayPayload(Material):
    """Its `payload`: m and kg."""

    size: Annotated[tuple[Side, Side, Thickness], BeforeValidator(_with_floor)] = FLOOR
    mass: Mass = (0.3, 0.6)


class TrayParameters(Parameters):
    """The `task` section of the settings."""

    payload: TrayPayload = TrayPayload()
    time_limit_s: Seconds = 40.0


class Tray(Task):
    """Grip both handles, ease the strain, then carry."""

    name, tool, parameter_type = "tray", HAND_E, TrayParameters
    turns_payload = True
    carry_terms = terms.BETWEEN_GRIPPERS

    @override
    def payload(self) -> Body:
        given = self.parameters.payload
        x, z = self._handle_x, (HANDLE[2] - given.size[2]) / 2
        handles = box("handle_a", HANDLE, (-x, 0, z)), box("handle_b", HANDLE, (x, 0, z))
        cube = box("cube", (CUBE, CUBE, CUBE), (0, 0, (given.size[2] + CUBE) / 2))
        return Body((box("floor", given.size), *handles), rider=cube, thickness=HANDLE[0], **given.material)

    @property
    def _handle_x(self) -> float:
        return (self.parameters.payload.size[0] + HANDLE[0]) / 2

    @override
    def start_region(self, rng: np.random.Generator) -> Region:
        return Region((0, 0, self.parameters.payload.size[2] / 2), (0.05, 0.05, 0), yaw=(-0.2, 0.2))

    @override
    def goal_region(self, start: Pose) -> Region:
        return Region((0, 0, 0.30), (0.15, 0.15, 0.10), yaw=(-np.pi / 2, 0))

    @property
    @override
    def home_tools(self) -> Pose:
        return self.over_start @ downward(self._handle_x + 0.044, z=0.265)

    @cached_property
    @override
    def grasps(self) -> Pose:
        return downward(self._handle_x, z=0.04 - self.parameters.payload.size[2] / 2)

    @override
    def check(self) -> None:
        if self._handle_x < (least := max(tool.fingers.stroke for tool in self.scene.tools.each) / 2 + 0.06):
            raise InputError(f"task.payload.size: these grippers need a tray over {2 * least:.2f} m long")

    @override
    def check_goal(self, goal: Pose, start: Pose) -> None:
        if goal.rotation[2, 2] < np.cos(MAX_TILT):
            raise InputError(f"the goal tilts the tray by more than {MAX_TILT} rad")
        super().check_goal(goal, start)

    @override
    def phases(self) -> Sequence[Phase]:
        return [
            *moves.take_with_grippers(self.grasp_poses),
            moves.settle(self.carry_terms),
            moves.carry(
                "carry", lambda now: now.goal, self.carry_terms, when.payload_within(0.01, 0.025), when.held_by_both
            ),
        ]

    @override
    def paper_phases(self) -> Sequence[Phase]:
        return paper.tray(self.phases())

    @override
    def succeeded(self, truth: Truth) -> bool:
        return truth.payload.distance(truth.goal) <= 0.02 and truth.payload.angle(truth.goal) <= 0.05

    @override
    def violation(self, truth: Truth) -> str | None:
        if truth.payload.rotation[2, 2] < np.cos(MAX_TILT):
            return f"tilted: the tray leant over {MAX_TILT} rad"
        return None if truth.rider_on else "dropped: the cube left the tray"
