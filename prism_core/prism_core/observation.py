"""All that the planner ever sees of the world."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.robot.tools import GripperState


class StampedPose(NamedTuple):
    time: float
    pose: Pose


@dataclass(frozen=True)
class ArmState:
    """Both arms at one instant, left first.

    Attributes:
        position: (12,) joint angles, rad.
        velocity: (12,) rad/s.
        wrenches: (2, 6) force (N) and torque (N m) on each wrist in its flange's frame, the tool's weight included.
    """

    position: Floats
    velocity: Floats
    wrenches: Floats
    grippers: tuple[GripperState, ...] = (GripperState(), GripperState())


@dataclass(frozen=True)
class Observation:
    """The world at `time`: seconds on the clock that plans and object stamps also use.

    Attributes:
        objects: The newest pose of `payload` and of each tracked obstacle, in the cell's frame.
        goal: Where the payload should go. None means the goal in the settings.
    """

    time: float
    arms: ArmState
    objects: Mapping[str, StampedPose] = field(default_factory=dict)
    goal: Pose | None = None

    def __post_init__(self) -> None:
        _expect("the observation's time", self.time, ())
        _expect("the joint positions", self.arms.position, (12,))
        _expect("the joint velocities", self.arms.velocity, (12,))
        _expect("the wrist wrenches", self.arms.wrenches, (2, 6))
        _expect("the gripper states", self.arms.grippers, (2, 2))
        _expect("the objects' stamps", [each.time for each in self.objects.values()], (len(self.objects),))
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
