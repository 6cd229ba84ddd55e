"""Carry a tray by its two handles, level enough that a loose cube stays on it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.schema import Section
from prism_core.tools import HAND_E
from prism_planner.tasks import conditions as when
from prism_planner.tasks import moves, paper, terms
from prism_planner.tasks.parameters import Friction, Mass, Parameters, Seconds
from prism_planner.tasks.phase import Phase
from prism_planner.tasks.task import Region, Task, Truth
from prism_planner.world.poses import downward
from prism_planner.world.scene import Payload, box

FLOOR = (0.30, 0.22, 0.01)
HANDLE, HANDLE_X = (0.012, 0.10, 0.07), 0.156  # an upright grip at each end, which the fingers straddle
CUBE = 0.04
MAX_TILT = 0.26


class TrayPayload(Section):
    mass: Mass = (0.3, 0.6)
    friction: Friction = (0.8, 1.2)


class TrayParameters(Parameters):
    payload: TrayPayload = TrayPayload()
    time_limit_s: Seconds = 40.0


class Tray(Task):
    name, tool, parameter_type = "tray", HAND_E, TrayParameters
    carry_terms = (
        replace(terms.GOAL, weight=6),  # unhurried, since speed costs precision between the grippers
        replace(terms.ATTITUDE, weight=1.8),
        terms.LEVEL,
        *terms.RIGIDLY_TOGETHER,
        *terms.ALWAYS,
    )

    def payload(self) -> Payload:
        z = (HANDLE[2] - FLOOR[2]) / 2
        handles = box("handle_a", HANDLE, (-HANDLE_X, 0, z)), box("handle_b", HANDLE, (HANDLE_X, 0, z))
        cube = box("cube", (CUBE, CUBE, CUBE), (0, 0, (FLOOR[2] + CUBE) / 2))
        given = self.parameters.payload
        return Payload((box("floor", FLOOR), *handles), given.mass, given.friction, rider=cube, thickness=HANDLE[0])

    def start_region(self, rng: np.random.Generator) -> Region:
        return Region((0, 0, FLOOR[2] / 2), (0.05, 0.05, 0), yaw=(-0.2, 0.2))

    def goal_region(self, start: Pose) -> Region:
        return Region((0, 0, 0.30), (0.15, 0.15, 0.10), yaw=(-np.pi / 2, 0))

    @property
    def home_tools(self) -> Pose:
        return self.scene.centre @ downward(0.2, z=0.27)

    @property
    def grasps(self) -> Pose:
        return downward(HANDLE_X, z=0.035)

    def check_goal(self, goal: Pose, start: Pose) -> None:
        if goal.rotation[2, 2] < np.cos(MAX_TILT):
            raise InputError(f"the goal tilts the tray by more than {MAX_TILT} rad")
        super().check_goal(goal, start)

    def phases(self) -> Sequence[Phase]:
        return [
            *moves.take_with_grippers(self.grasp_poses),
            moves.settle(self.carry_terms),
            moves.carry(
                "carry", lambda now: now.goal, self.carry_terms, when.payload_within(0.01, 0.025), when.held_by_both
            ),
        ]

    def paper_phases(self) -> Sequence[Phase]:
        return paper.tray(self.phases())

    def succeeded(self, truth: Truth) -> bool:
        return truth.payload.distance(truth.goal) <= 0.02 and truth.payload.angle(truth.goal) <= 0.05

    def violation(self, truth: Truth) -> str | None:
        if truth.payload.rotation[2, 2] < np.cos(MAX_TILT):
            return f"tilted: the tray leant over {MAX_TILT} rad"
        return None if truth.rider_on else "dropped: the cube left the tray"
