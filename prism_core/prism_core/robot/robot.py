"""A cell's arms as one robot. Whatever has a value for each joint holds the left arm's first."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import ArrayLike

from prism_core.pose import Array, Floats, Pose
from prism_core.robot.kinematics import Chain
from prism_core.robot.model import Model

SIDES = ("left", "right")  # a cell with one arm has the left


@dataclass(frozen=True, eq=False)
class Arm:
    """A model, standing at `base` in the cell's frame."""

    side: str
    model: Model
    base: Pose

    @property
    def joints(self) -> int:
        """How many it has."""
        return len(self.model.links)

    @cached_property
    def chain(self) -> Chain:
        """Its kinematics."""
        return Chain(self.base, self.model.origins, self.model.flange.pose)

    @cached_property
    def ranges(self) -> Floats:
        """(2, joints) the lower and the upper stops, rad."""
        return np.array([(link.lower, link.upper) for link in self.model.links]).T


@dataclass(frozen=True, eq=False)
class Robot:
    """One or two arms, which may differ in everything."""

    arms: tuple[Arm, ...]

    @property
    def sides(self) -> tuple[str, ...]:
        """Each arm's name."""
        return SIDES[: len(self.arms)]

    @cached_property
    def joints(self) -> int:
        """How many all arms have together."""
        return sum(arm.joints for arm in self.arms)

    @cached_property
    def joint_names(self) -> tuple[str, ...]:
        """As plans, messages to the user and the plant have them: `left_shoulder_pan_joint` and so on."""
        return tuple(f"{arm.side}_{link.joint}" for arm in self.arms for link in arm.model.links)

    @cached_property
    def slices(self) -> tuple[slice, ...]:
        """Each arm's joints."""
        return tuple(slice(*ends) for ends in pairwise(accumulate((arm.joints for arm in self.arms), initial=0)))

    @cached_property
    def arm_of(self) -> Array:
        """(joints,) the index of each joint's arm. `values[robot.arm_of]` spreads a value an arm over its joints."""
        return np.repeat(np.arange(len(self.arms)), [arm.joints for arm in self.arms])

    @cached_property
    def ranges(self) -> Floats:
        """(2, joints) the lower and the upper stops, rad."""
        return np.hstack([arm.ranges for arm in self.arms])

    @cached_property
    def top_speeds(self) -> Floats:
        """(joints,) rad/s."""
        return np.array([link.velocity for arm in self.arms for link in arm.model.links])

    @cached_property
    def chain(self) -> Chain:
        """The arms' kinematics, stacked. A shorter chain ends in links that do nothing, to fit `by_arm`."""
        most = max(arm.joints for arm in self.arms)
        origins = [
            Pose.stack([*(link.origin.pose for link in arm.model.links), *[Pose.at()] * (most - arm.joints)])
            for arm in self.arms
        ]
        flanges = Pose.stack([arm.chain.flange for arm in self.arms])
        return Chain(self.bases, Pose(*map(np.stack, zip(*origins, strict=True))), flanges)

    @cached_property
    def bases(self) -> Pose:
        """(arms,) in the cell's frame."""
        return Pose.stack([arm.base for arm in self.arms])

    def by_arm(self, values: Array) -> Array:
        """(..., joints) as (..., arms, the most joints that an arm has), with zeros after a shorter arm's."""
        if len({arm.joints for arm in self.arms}) == 1:
            return values.reshape(*values.shape[:-1], len(self.arms), -1)
        joint = np.array([[each.start] for each in self.slices]) + np.arange(max(arm.joints for arm in self.arms))
        exists = joint < np.array([[each.stop] for each in self.slices])
        return values[..., joint * exists] * exists

    def split(self, values: Array) -> list[Array]:
        """Each arm's part of (..., joints)."""
        return [values[..., each] for each in self.slices]

    def flanges(self, angles: Floats) -> Pose:
        """(..., arms) for joint angles (..., joints)."""
        return self.chain.forward(self.by_arm(angles))

    def moved(self, offsets: Sequence[ArrayLike] | Floats) -> "Robot":
        """With each base shifted, m."""
        return Robot(tuple(Arm(a.side, a.model, a.base.shifted(by)) for a, by in zip(self.arms, offsets, strict=True)))
