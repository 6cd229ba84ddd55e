"""A plan: the velocity spline, and its place in the chain of plans that the bridge runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from prism_core import spline
from prism_core.errors import InputError
from prism_core.pose import Floats
from prism_core.robot.robot import SIDES
from prism_core.robot.tools import GripperCommand
from prism_core.spline import PERIOD, POINTS, SEGMENTS, TICK, TICKS_PER_PERIOD

KEEP_GRIPPERS = (GripperCommand.KEEP,) * len(SIDES)


@dataclass(frozen=True, eq=False)
class Plan:
    """Joint velocities for the next 1.5 s, ending at rest.

    Attributes:
        points: (joints, POINTS) control points, rad/s, left arm first.
        origin: (joints,) the commanded joint angles at `first_tick`, rad.
        first_tick: The start of segment 0, in ticks of the bridge's clock.
        latency_periods: How many segments repeat the parent. The plan must arrive before they have run.
        token: Names the arming that the plan was made under.
        grippers: At least one an arm. Applied when the repeated segments have run.
    """

    points: Floats
    origin: Floats
    first_tick: int
    latency_periods: int = 0
    id: int = 0
    parent: int = 0
    token: int = 0
    grippers: tuple[GripperCommand, ...] = KEEP_GRIPPERS

    @classmethod
    def rest(cls, position: Floats, tick: int, token: int = 0) -> Plan:
        """Standing still at `position` (joints,) from `tick` on."""
        return cls(np.zeros((len(position), POINTS)), np.array(position, float), tick, token=token)

    @property
    def start_time(self) -> float:
        """`first_tick` in seconds."""
        return self.first_tick * TICK

    @property
    def deadline_tick(self) -> int:
        """The first tick at which this plan departs from its parent."""
        return self.first_tick + self.latency_periods * TICKS_PER_PERIOD

    @property
    def last_tick(self) -> int:
        """Where its last segment ends."""
        return self.first_tick + SEGMENTS * TICKS_PER_PERIOD

    def velocity(self, time: ArrayLike) -> Floats:
        """The joint velocities, (..., joints) rad/s, at seconds on the observations' clock. Zero after the end."""
        return spline.velocity(self.points, np.asarray(time) - self.start_time)

    def command(self, tick: int) -> Floats:
        """The velocities for one tick. Sampled at its middle, the commands add up to the plan's positions."""
        periods, within = divmod(tick - self.first_tick, TICKS_PER_PERIOD)
        if not 0 <= periods < SEGMENTS:
            return self.velocity((tick + 0.5) * TICK)
        return self.points[:, periods : periods + 3] @ spline.TICK_BLENDS[within]

    def position(self, time: ArrayLike) -> Floats:
        """The commanded joint angles, (..., joints) rad, at seconds on the observations' clock."""
        return self.origin + spline.travel(self.points, np.asarray(time) - self.start_time)

    def from_tick(self, tick: int) -> Plan:
        """The same motion, starting from the segment that holds `tick`, and padded with rest."""
        periods = max(0, (tick - self.first_tick) // TICKS_PER_PERIOD)
        kept = self.points[:, periods:]
        points = np.zeros_like(self.points)
        points[:, : kept.shape[1]] = kept
        origin = self.origin + spline.segment_means(self.points)[:, :periods].sum(axis=1) * PERIOD
        return replace(self, points=points, origin=origin, first_tick=self.first_tick + periods * TICKS_PER_PERIOD)

    def message_fields(self, joint_names: Sequence[str]) -> dict[str, Any]:
        """The fields of a prism_msgs/JointVelocityPlan."""
        return {
            "id": self.id,
            "parent": self.parent,
            "token": self.token,
            "first_tick": self.first_tick,
            "period": PERIOD,
            "latency_periods": self.latency_periods,
            "joint_names": list(joint_names),
            "origin": self.origin.tolist(),
            "control_points": self.points.ravel().tolist(),
            "grippers": [int(command) for command in self.grippers + KEEP_GRIPPERS[len(self.grippers) :]],
        }

    @classmethod
    def from_message(cls, message: Any, joint_names: Sequence[str]) -> Plan:
        """Read a prism_msgs/JointVelocityPlan, whose joints may come in any order."""
        names, joints = list(message.joint_names), len(joint_names)
        if sorted(names) != sorted(joint_names):
            raise InputError(f"expected the joints {', '.join(joint_names)}; received {', '.join(names)}")
        if not np.isclose(message.period, PERIOD):
            raise InputError(f"expected a period of {PERIOD} s, received {message.period}")
        sizes = len(message.origin), len(message.control_points)
        if sizes != (joints, joints * POINTS):
            raise InputError(f"expected {joints} origins and {joints * POINTS} control points, received {sizes}")
        if not set(message.grippers) <= set(GripperCommand):
            raise InputError(f"expected gripper commands from 0 to 2, received {list(map(int, message.grippers))}")
        order = [names.index(name) for name in joint_names]
        return cls(
            points=np.array(message.control_points).reshape(joints, POINTS)[order],
            origin=np.array(message.origin)[order],
            first_tick=message.first_tick,
            latency_periods=message.latency_periods,
            id=message.id,
            parent=message.parent,
            token=message.token,
            grippers=tuple(GripperCommand(command) for command in message.grippers),
        )
