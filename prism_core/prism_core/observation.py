"""All that the planner ever sees of the world."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.robot.robot import SIDES
from prism_core.robot.tools import GripperState

WRENCH = 6  # numbers: a force and a torque


class StampedPose(NamedTuple):
    """A pose, and when it was measured, s."""

    time: float
    pose: Pose


class Occupancy(NamedTuple):
    """What depth cameras show besides the arms and all that is known.

    Attributes:
        times: (clouds,) when each camera took its last cloud, s.
        boxes: (n, 7) upright, in the cell's frame: each one's middle, its yaw, and its half extents, m and rad.
    """

    times: Floats
    boxes: Floats


@dataclass(frozen=True)
class ArmState:
    """The arms at one instant, left first.

    Attributes:
        position: (joints,) joint angles, rad.
        velocity: (joints,) rad/s.
        wrenches: (arms, 6) force (N) and torque (N m) on each wrist in its flange's frame, with the tool's weight.
        grippers: At least one an arm.
    """

    position: Floats
    velocity: Floats
    wrenches: Floats
    grippers: tuple[GripperState, ...] = (GripperState(),) * len(SIDES)


@dataclass(frozen=True)
class Observation:
    """The world at `time`: seconds on the clock that plans and object stamps also use.

    Attributes:
        objects: The newest pose of each of the task's objects and each tracked obstacle, by name, in the cell's frame.
        goal: Where the task's first object should go. None means the goal in the settings.
        occupancy: For settings with `clouds`, from an `OccupancyMap`.
    """

    time: float
    arms: ArmState
    objects: Mapping[str, StampedPose] = field(default_factory=dict)
    goal: Pose | None = None
    occupancy: Occupancy | None = None

    def __post_init__(self) -> None:
        _expect("the observation's time", self.time, ())
        joints, arms = np.size(self.arms.position), len(np.atleast_2d(self.arms.wrenches))
        _expect("the joint positions", self.arms.position, (joints,))
        _expect("the joint velocities", self.arms.velocity, (joints,))
        _expect("the wrist wrenches", self.arms.wrenches, (arms, WRENCH))
        _expect("the gripper states", self.arms.grippers, (max(arms, len(self.arms.grippers)), 2))
        _expect("the objects' stamps", [each.time for each in self.objects.values()], (len(self.objects),))
        if self.occupancy:
            _expect("the clouds' stamps", self.occupancy.times, (np.size(self.occupancy.times),))
            _expect("the clouds' boxes", self.occupancy.boxes, (len(self.occupancy.boxes), 7))
        poses = {name: stamped.pose for name, stamped in self.objects.items()}
        for name, pose in (poses if self.goal is None else poses | {"goal": self.goal}).items():
            _expect(f"the position of {name}", pose.position, (3,))
            _expect(f"the rotation of {name}", pose.rotation, (3, 3))


def _expect(what: str, value: object, shape: tuple[int, ...]) -> None:
    array = np.asarray(value, float)
    if array.shape != shape:
        raise InputError(f"{what}: expected shape {shape}, received {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{what}: expected finite numbers, received {array.tolist()}")
