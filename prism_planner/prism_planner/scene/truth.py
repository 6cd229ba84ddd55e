"""The plant's true state, on which success is judged. The planner never sees it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from prism_core.pose import Floats, Pose


class ObjectTruth(NamedTuple):
    """Of one object.

    Attributes:
        speed: m/s.
        on_table: Whether it rests on the table, a fixture or another object.
        held_by: The sides of the tools that touch it.
        tools_clear: The least distance from a tip to it, m.
        passed: Whether it has gone from one tool alone to the other alone without touching the table.
        rider_on: Whether the loose thing that stood on it, if there is one, still does.
        rests_on: The names of what bears it: `table`, fixtures, objects, and the bodies of their files.
        position: Of the joint that it moves on, m or rad.
    """

    pose: Pose
    speed: float
    on_table: bool
    held_by: frozenset[str]
    tools_clear: float
    passed: bool
    rider_on: bool
    rests_on: frozenset[str] = frozenset()
    position: float = 0.0


@dataclass(frozen=True)
class Truth:
    """The joint angles, each object by name, and the first one's goal. The properties are that object's too."""

    angles: Floats
    objects: Mapping[str, ObjectTruth]
    goal: Pose

    @property
    def first(self) -> ObjectTruth:
        """The object that has the goal."""
        return next(iter(self.objects.values()))

    payload = property(lambda self: self.first.pose)
    speed = property(lambda self: self.first.speed)
    on_table = property(lambda self: self.first.on_table)
    tools_clear = property(lambda self: self.first.tools_clear)
    passed = property(lambda self: self.first.passed)
    rider_on = property(lambda self: self.first.rider_on)
