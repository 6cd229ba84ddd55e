"""Carry a ball over a wall between two palms.

The ball rests on one side of the wall, and its goal is in the air on the other. Nothing grips it: the palms must
squeeze it hard enough for friction to bear a weight that is not known, and keep their distance all the way. It is done
when the ball is within 3 cm of the goal.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from typing_extensions import override

from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.robot.tools import PALM
from prism_core.settings.shapes import Obstacle
from prism_planner.costs import terms
from prism_planner.scene.objects import Body, box, sphere
from prism_planner.scene.poses import backed_off, pressing
from prism_planner.scene.truth import Truth
from prism_planner.tasks import conditions as when
from prism_planner.tasks import moves, paper
from prism_planner.tasks.parameters import Extent, Mass, Material, Parameters
from prism_planner.tasks.phase import Phase
from prism_planner.tasks.task import Region, Task

SLANTS = np.radians([0, -10, 10, -20, 20, -30, 30]).tolist()
OTHER_SLANTS = np.radians(range(-75, 91, 15)).tolist()
REGULAR = 0.5
LOWEST_CENTRE = 0.05  # m above the table


class BallPayload(Material):
    """Its `payload`: m and kg."""

    radius: Extent = 0.11
    mass: Mass = (0.05, 0.4)


class BallParameters(Parameters):
    """The `task` section of the settings."""

    payload: BallPayload = BallPayload()


class Ball(Task):
    """Squeeze, then carry."""

    name, tool, parameter_type = "ball", PALM, BallParameters
    carry_terms = terms.brisk((terms.GOAL, terms.POINTING, terms.SLIP, *terms.TOGETHER, *terms.ALWAYS))

    @override
    def payload(self) -> Body:
        given = self.parameters.payload
        return Body((sphere("ball", given.radius),), **given.material)

    @override
    def start_region(self, rng: np.random.Generator) -> Region:
        return Region((0, -0.27, self.parameters.payload.radius), (0.05, 0.05, 0))

    @override
    def goal_region(self, start: Pose) -> Region:
        return Region((0, 0.27, 0.30), (0.10, 0.05, 0.08))

    @override
    def obstacles(self, rng: np.random.Generator) -> Sequence[Obstacle]:
        height = rng.uniform(0.15, 0.30)
        return [box("wall", (0.40, 0.02, height), (0, 0, height / 2))]

    @property
    @override
    def home_tools(self) -> Pose:
        palms = pressing(self.scene.tools, self.parameters.payload.radius + 0.14, z=0.25)
        return self.over_start @ Pose.at(yaw=self._slant) @ palms

    @cached_property
    @override
    def grasps(self) -> Pose:
        return self._grasps_at(self._slant)

    @override
    def other_grasps(self) -> Sequence[Pose]:
        slants = sorted({*OTHER_SLANTS} - {self._slant}, key=lambda slant: abs(slant - self._slant))
        return [self._grasps_at(slant + shift) for shift in (0, np.radians(-7.5)) for slant in slants]

    def _grasps_at(self, slant: float) -> Pose:
        palms = pressing(self.scene.tools, self.parameters.payload.radius)
        return Pose(np.zeros(3), self.scene.centre.rotation) @ Pose.at(yaw=slant) @ palms

    @cached_property
    def _slant(self) -> float:
        """A ball can be taken from any side. With the bases close in, a slanted grip keeps the wrists from locking."""
        given, start = self.parameters.goal, Pose.at(self.over_start.position)
        goal = Pose.at(given.xyz if given else self.goal_region(start).centre)

        def freedom(slant: float) -> float:
            palms = backed_off(self._grasps_at(slant), moves.STAND_OFF)
            return min(REGULAR, *(self.singularity_distance(each @ palms).min() for each in (start, goal)))

        return max(SLANTS, key=freedom)

    @override
    def check(self) -> None:
        if max(self.over_start.position[2], self.parameters.payload.radius) < LOWEST_CENTRE:
            raise InputError(
                f"task.payload.radius: the wrists cannot get low enough for a ball under {LOWEST_CENTRE} m"
            )

    @override
    def phases(self) -> Sequence[Phase]:
        return [
            *moves.squeeze_with_palms(self.grasp_poses),
            moves.carry("carry", lambda now: now.goal, self.carry_terms, when.payload_within(0.015)),
        ]

    @override
    def paper_phases(self) -> Sequence[Phase]:
        return paper.ball(self.grasp_poses)

    @override
    def succeeded(self, truth: Truth) -> bool:
        return truth.payload.distance(truth.goal) <= 0.03
