"""Keeps poses that cannot be right away from the filters."""

from collections.abc import Collection, Mapping

from prism_core.observation import StampedPose

# Metres or radians, and so many more a second: beyond that, a tracker has mistaken a marker.
JUMP, FASTEST = 0.03, 1.0
TWIST, FASTEST_TURN = 0.25, 3.0
AHEAD = 0.3  # s by which a stamp may lead the observation, whose own time is that of the joints


class PoseScreen:
    """Refuses stamps from the future, and jumps.

    Attributes:
        flaw: What was wrong with the last poses, if anything.
    """

    def __init__(self, unturning: Collection[str]) -> None:
        """The rotation of the objects in `unturning` plays no part."""
        self._unturning, self._last = unturning, dict[str, StampedPose]()
        self.flaw: str | None = None

    def believable(self, time: float, objects: Mapping[str, StampedPose]) -> dict[str, StampedPose]:
        """A pose that has jumped is left out once. If it stays where it went, a later job may believe it."""
        passed, self.flaw = {}, None
        for name, seen in objects.items():
            if seen.time > time + AHEAD:
                self.flaw = f"the pose of `{name}` is stamped {seen.time - time:.3g} s in the future"
                continue
            if jump := self._jump(name, self._last.get(name, seen), seen):
                self.flaw = f"the pose of `{name}` jumped {jump}"
            else:
                passed[name] = seen
            self._last[name] = seen
        return passed

    def _jump(self, name: str, before: StampedPose, after: StampedPose) -> str | None:
        seconds = abs(after.time - before.time)
        if (metres := after.pose.distance(before.pose)) > JUMP + FASTEST * seconds:
            return f"{metres:.2f} m in {seconds:.2f} s"
        if name not in self._unturning and (angle := after.pose.angle(before.pose)) > TWIST + FASTEST_TURN * seconds:
            return f"{angle:.2f} rad in {seconds:.2f} s"
        return None
