"""The planner's estimate of the world, on which phases decide."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from prism_core.equipment import RESTING
from prism_core.pose import Array, Floats, Pose
from prism_core.robot.tools import GripperState
from prism_core.solids import Solids

ON_TABLE = 0.005  # m; an object whose underside is nearer than this to the table or a fixture touches it
AWAY = 100.0  # m, to where a solid is lifted that must not count
NOTHING, NOWHERE = "", Pose.at((0, 0, AWAY))  # the subject's name and pose in a scene with no object


class Choice(NamedTuple):
    """One of the ways to do a job, among which the look-ahead picks.

    Attributes:
        grasps: (arms,) the tips in the first object's frame. None: those that are nearest to the tools.
        option: Whatever else the task leaves open, for its own aims to read.
        widths: (arms,) of the object between each gripper's fingers, m, unless that is its `thickness`.
        phases: Those that it takes, in a job of steps. `then` is the step that follows them, if any does.
        cost: How much worse it is than its motions show, s.
    """

    grasps: Pose | None = None
    option: Any = None
    widths: Array | None = None
    phases: Sequence[Any] = ()
    then: int | None = None
    cost: float = 0.0


class Load(NamedTuple):
    """What the wrists have felt of an object: its `mass`, kg, and the `centre` (3,) of that in its own frame."""

    mass: float
    centre: Floats


class ObjectState(NamedTuple):
    """Of one object.

    Attributes:
        pose: Where its declared shape would be, if that rested as the real object does.
        seen: When its tracker last saw it, s.
        height: Of its underside above what is under it, m.
        near: (arms,) whether each tool is so near that it may be touching it.
        held_by: (arms,) whether each tool holds it, by its gripper's word, or by the palms' force and travel.
        closing_s: (arms,) how long open fingers take to reach it at the least: 0 if that is not known.
        undersize: How far inside its declared outline palms have found its surface, m.
        over: The name of what is under it, or of the body that its joint is on. The table has none.
        position: Of that joint, m or rad.
        scale: Its size over the declared one, by how high it rests.
        noise: How far its tracker's poses scatter, m.
        load: Once it has been lifted.
    """

    pose: Pose
    seen: float
    height: float
    near: Array
    held_by: Array
    closing_s: Array = np.zeros(1)
    undersize: float = 0.0
    over: str = ""
    position: float = 0.0
    scale: float = 1.0
    noise: float = 0.0
    load: Load | None = None


@dataclass(frozen=True)
class State:
    """Everything is in the cell's frame, in SI units, left arm first.

    A phase is about one object, the `subject`. The properties are that one's, and the others count as fixtures.

    Attributes:
        angles, velocity: (joints,).
        delays: (arms,) how late each arm follows its commands, s.
        tools: (arms,) the tips.
        tool_velocity: (arms, 3).
        forces: (arms, 3) of contact on each tool, with the sensor's bias and the tool's weight taken out.
        obstacle_velocity: (n, 3).
        first_goal: The goal when the job began. What must not change in mid-job, such as the arms' roles, goes by it.
        home: (joints,) the angles of the home pose.
        choice: The look-ahead's.
        touches: The objects and fixtures that the running phase lets the subject touch.
    """

    time: float
    angles: Floats
    velocity: Floats
    delays: Floats
    tools: Pose
    tool_velocity: Floats
    forces: Floats
    grippers: tuple[GripperState, ...]
    objects: Mapping[str, ObjectState]
    subject: str
    obstacles: Solids
    obstacle_velocity: Floats
    goal: Pose
    first_goal: Pose
    home: Floats
    choice: Choice = Choice()  # noqa: RUF009 (it is immutable)
    touches: tuple[str, ...] = ()
    _entry: State | None = None

    @property
    def entry(self) -> State:
        """The state in which the running phase began."""
        return self._entry or self

    def since(self, entry: State) -> State:
        """The same, in the phase that began in `entry`."""
        return replace(self, _entry=entry, subject=entry.subject, touches=entry.touches)

    def about(self, name: str) -> State:
        """The same, with another subject."""
        return replace(self, subject=name)

    @property
    def of_subject(self) -> ObjectState:
        """All that is known of the subject."""
        if self.objects:
            return self.objects[self.subject]
        nobody = np.zeros(len(self.forces), bool)
        return ObjectState(NOWHERE, self.time, AWAY, nobody, nobody)

    @property
    def pose(self) -> Pose:
        """The subject's."""
        return self.of_subject.pose

    payload = pose  # as tasks call it

    @property
    def height(self) -> float:
        """Of the subject's underside above what is under it, m."""
        return self.of_subject.height

    @property
    def near(self) -> Array:
        """(arms,) whether each tool may be touching the subject."""
        return self.of_subject.near

    @property
    def holding(self) -> Array:
        """(arms,) whether each tool holds the subject."""
        return self.of_subject.held_by

    @property
    def held_by_both(self) -> bool:
        """Whether two tools hold the subject."""
        return bool(self.holding.sum() > 1)

    @property
    def held(self) -> list[str]:
        """The names of the objects that some tool holds."""
        return [name for name, each in self.objects.items() if each.held_by.any()]

    @property
    def busy(self) -> Array:
        """(arms,) whether each tool holds any object."""
        return np.any([self.holding, *(each.held_by for each in self.objects.values())], axis=0)

    @cached_property
    def poses(self) -> dict[str, Pose]:
        """Each object's."""
        return {name: each.pose for name, each in self.objects.items()}

    @cached_property
    def riders(self) -> list[str]:
        """The objects that go where the subject goes: what rests on it or in it, and its own moving bodies."""
        found = [self.subject]
        for below in found:
            on_it = (n for n, each in self.objects.items() if each.over == below and each.height < RESTING)
            found += [name for name in on_it if name not in found and not self.objects[name].held_by.any()]
        return found[1:]

    @cached_property
    def in_hand(self) -> Pose:
        """(arms,) the subject's pose in each tool's frame."""
        return self.tools.inverse() @ self.pose

    @property
    def carried_velocity(self) -> Floats:
        """(3,) the subject's, which is that of its holders, m/s."""
        return self.holding @ self.tool_velocity / max(1, self.holding.sum())

    @property
    def internal_force(self) -> Floats:
        """(3,) what the right tool puts on the left one through what they hold: a squeeze points to the left."""
        return (self.forces[0] - self.forces[-1]) / 2

    @property
    def pressure(self) -> Floats:
        """(arms,) how hard each tool presses along its own axis, N."""
        return -(self.forces * self.tools.rotation[..., 2]).sum(axis=1)

    def obstacles_after(self, seconds: Floats, caution: float = 0.0) -> Solids:
        """The obstacles, posed (len(seconds), n), if they keep their velocities.

        Each counts as larger by the way that it goes in `caution` seconds.
        """
        ((position, rotation), half, radius), velocity = self.obstacles, self.obstacle_velocity
        moved = position + seconds[:, None, None] * velocity
        grown = radius + caution * np.linalg.norm(velocity, axis=1)
        return Solids(Pose(moved, np.broadcast_to(rotation, (*moved.shape, 3))), half, grown)
