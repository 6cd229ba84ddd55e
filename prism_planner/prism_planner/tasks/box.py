"""Lift a box between two palms, and turn it.

Its centre of mass is off its middle by an amount that is not known, so friction must bear a torque as well as the
weight. It is done when the box is within 3 cm and 0.1 rad of a goal in the air.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from typing_extensions import override

from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.robot.inverse import solutions
from prism_core.robot.tools import PALM
from prism_planner.costs import terms
from prism_planner.guide.posture import joint_angles, lowest_point
from prism_planner.scene.hull import Part
from prism_planner.scene.objects import Body, box
from prism_planner.scene.poses import pressing
from prism_planner.scene.truth import Truth
from prism_planner.tasks import conditions as when
from prism_planner.tasks import moves, paper
from prism_planner.tasks.parameters import Friction, Material, Parameters, Size
from prism_planner.tasks.phase import Phase
from prism_planner.tasks.task import Region, Task

LOWEST_GRASP, WRIST_ROOM = 0.07, 0.018  # m above the table: for a palm, and for what hangs lowest of its wrist


class BoxPayload(Material):
    """Its `payload`: m and kg."""

    size: Size = (0.16, 0.20, 0.12)
    friction: Friction = (0.5, 0.9)


class BoxParameters(Parameters):
    """The `task` section of the settings."""

    payload: BoxPayload = BoxPayload()


class Box(Task):
    """Squeeze, then carry."""

    name, tool, parameter_type = "box", PALM, BoxParameters
    turns_payload = True
    carry_terms = terms.BETWEEN_PALMS

    @override
    def payload(self) -> Body:
        given = self.parameters.payload
        spread = min(0.02, min(given.size) / 4)
        return Body((box("box", given.size),), centre_of_mass_spread=spread, **given.material)

    @override
    def start_region(self, rng: np.random.Generator) -> Region:
        return Region((0, 0, self.parameters.payload.size[2] / 2), (0.05, 0.05, 0), yaw=(-0.2, 0.2))

    @override
    def goal_region(self, start: Pose) -> Region:
        return Region((0, -0.1, 0.35), (0.05, 0.05, 0.05), yaw=(-0.35, 0.35))

    @property
    @override
    def home_tools(self) -> Pose:
        width, _, height = self.parameters.payload.size
        return self.over_start @ pressing(self.scene.tools, width / 2 + 0.14, z=height / 2 + 0.2)

    @cached_property
    @override
    def grasps(self) -> Pose:
        width, _, height = self.parameters.payload.size
        return pressing(self.scene.tools, width / 2, z=max(0, self._lowest_grasp - height / 2))

    @override
    def other_grasps(self) -> Sequence[Pose]:
        across = pressing(self.scene.tools, self.parameters.payload.size[1] / 2, z=self.grasps.position[0, 2])
        return [Pose.at(yaw=np.pi / 2) @ across]

    @cached_property
    def _lowest_grasp(self) -> float:
        """A larger arm's wrist hangs further below its palm, even on its best branch."""
        scene, palms = self.scene, self.over_start @ pressing(self.scene.tools, self.parameters.payload.size[0] / 2)
        angles, reached = joint_angles(scene, self.limits, palms, self.reference_angles, any_turn=True)
        hanging = []
        for index, (arm, usual) in enumerate(zip(scene.robot.arms, scene.robot.split(angles), strict=True)):
            others = solutions(arm, (palms @ scene.tools.tips.inverse()).pick(index)) if arm.model.dh else usual[:0]
            ways = np.vstack([usual[None][: int(reached[index])], others.reshape(-1, arm.joints)])
            hanging.append(lowest_point(scene, index, ways, (Part.WRIST, Part.TOOL)).max() if len(ways) else np.inf)
        return max(LOWEST_GRASP, float(palms.position[0, 2] - min(hanging)) + WRIST_ROOM)

    @override
    def check(self) -> None:
        pads = not any(tool.has_fingers for tool in self.scene.tools.each)
        if (
            self.parameters.payload.size[2]
            < (least := round(self._lowest_grasp, 3) + (-0.02 if pads else 0.005)) - 1e-9
        ):
            raise InputError(f"task.payload.size: the wrists cannot get low enough for a box under {least:g} m high")

    @override
    def phases(self) -> Sequence[Phase]:
        return [
            *moves.squeeze_with_palms(self.grasp_poses),
            moves.carry("carry", lambda now: now.goal, self.carry_terms, when.payload_within(0.015, 0.05)),
        ]

    @override
    def paper_phases(self) -> Sequence[Phase]:
        return paper.box(self.grasp_poses)

    @override
    def succeeded(self, truth: Truth) -> bool:
        return truth.payload.distance(truth.goal) <= 0.03 and truth.payload.angle(truth.goal) <= 0.1
