"""Joint states as drivers send them: in parts, under two names, or with no velocities."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from prism_core.pose import Floats
from prism_core.ros_names import seconds

SPAN = 0.02  # s over which a velocity is taken from positions: over one tick, an encoder's step would be most of it


class JointReader:
    """The newest state of each of some joints, gathered from sensor_msgs/JointState messages that may each hold a few.

    Attributes:
        names: The joints. Where a method takes `part`, that is a slice of them, such as one arm's.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._newest: dict[str, tuple[float, float, float]] = {}
        self._earlier = {name: deque[tuple[float, float]](maxlen=64) for name in names}

    def take(self, message: Any, accept: Mapping[str, str] | None = None) -> set[str]:
        """Keep the joints that come with a position, and return their names.

        `accept` maps a name in the message to one of `names`, and no other is taken. By default, each to itself.
        Of two entries for one joint, that with a finite position counts, and then that under its full name.
        """
        stamp, given = seconds(message.header.stamp), dict[str, tuple[tuple[bool, bool], float, float | None]]()
        for name, position, velocity in zip_longest(message.name, message.position, message.velocity):
            own = accept.get(name) if accept is not None else name if name in self._earlier else None
            if own and position is not None:
                rank = math.isfinite(position), name == own
                if own not in given or rank > given[own][0]:
                    given[own] = rank, position, velocity
        taken = set()
        for name, (_, position, velocity) in given.items():
            if velocity is None or math.isnan(velocity):  # ros2_control fills in NaN for an interface that is missing
                velocity = self._differenced(name, stamp, position)
            if velocity is not None:
                self._newest[name] = stamp, position, velocity
                taken.add(name)
        return taken

    def missing(self, part: slice = slice(None)) -> list[str]:
        """The joints that no message has held yet."""
        return [name for name in self.names[part] if name not in self._newest]

    def read(self, part: slice = slice(None)) -> Floats:
        """(3, joints) stamps in s, positions in rad and velocities in rad/s. None of them may be missing."""
        return np.array([self._newest[name] for name in self.names[part]]).T

    def clear(self) -> None:
        """Forget every joint."""
        self._newest.clear()
        for each in self._earlier.values():
            each.clear()

    def _differenced(self, name: str, stamp: float, position: float) -> float | None:
        """None until positions with different stamps have come."""
        earlier = self._earlier[name]
        if earlier and stamp < earlier[-1][0]:
            earlier.clear()
        earlier.append((stamp, position))
        while len(earlier) > 2 and earlier[1][0] <= stamp - SPAN:
            earlier.popleft()
        return (position - earlier[0][1]) / (stamp - earlier[0][0]) if stamp > earlier[0][0] else None
