"""Lift a box, whose centre of mass is off its middle, between two palms."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.robot.tools import PALM
from prism_planner.costs import terms
from prism_planner.scene.poses import pressing
from prism_planner.scene.scene import Payload, box
from prism_planner.tasks import conditions as when
from prism_planner.tasks import moves, paper
from prism_planner.tasks.parameters import Friction, Material, Parameters, Size
from prism_planner.tasks.phase import Phase
from prism_planner.tasks.task import Region, Task, Truth

LOWEST_GRASP = 0.07  # m above the table, at which the wrists still clear it


class BoxPayload(Material):
    size: Size = (0.16, 0.20, 0.12)
    friction: Friction = (0.5, 0.9)


class BoxParameters(Parameters):
    payload: BoxPayload = BoxPayload()


class Box(Task):
    name, tool, parameter_type = "box", PALM, BoxParameters
    turns_payload = True
    carry_terms = (terms.GOAL, terms.ATTITUDE, terms.SLIP, *terms.TOGETHER, *terms.ALWAYS)

    def payload(self) -> Payload:
        given = self.parameters.payload
        spread = min(0.02, min(given.size) / 4)
        return Payload((box("box", given.size),), centre_of_mass_spread=spread, **given.material)

    def start_region(self, rng: np.random.Generator) -> Region:
        return Region((0, 0, self.parameters.payload.size[2] / 2), (0.05, 0.05, 0), yaw=(-0.2, 0.2))

    def goal_region(self, start: Pose) -> Region:
        return Region((0, -0.1, 0.35), (0.05, 0.05, 0.05), yaw=(-0.35, 0.35))

    @property
    def home_tools(self) -> Pose:
        width, _, height = self.parameters.payload.size
        return self.over_start @ pressing(self.scene.tools, width / 2 + 0.14, z=height / 2 + 0.2)

    @cached_property
    def grasps(self) -> Pose:
        width, _, height = self.parameters.payload.size
        return pressing(self.scene.tools, width / 2, z=max(0, LOWEST_GRASP - height / 2))

    def check(self) -> None:
        pads = not any(tool.has_fingers for tool in self.scene.tools.each)
        if self.parameters.payload.size[2] < (least := LOWEST_GRASP + (-0.02 if pads else 0.005)) - 1e-9:
            raise InputError(f"task.payload.size: the wrists cannot get low enough for a box under {least:g} m high")

    def phases(self) -> Sequence[Phase]:
        return [
            *moves.squeeze_with_palms(self.grasp_poses),
            moves.carry("carry", lambda now: now.goal, self.carry_terms, when.payload_within(0.015, 0.05)),
        ]

    def paper_phases(self) -> Sequence[Phase]:
        return paper.box(self.grasp_poses)

    def succeeded(self, truth: Truth) -> bool:
        return truth.payload.distance(truth.goal) <= 0.03 and truth.payload.angle(truth.goal) <= 0.1
