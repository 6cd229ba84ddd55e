"""What stands still around the arms and the subject: the cell's fixtures, and every other object."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from prism_core.pose import Array, Floats, Pose, rotate
from prism_core.solids import Solids
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import State

POSE_ERROR, SIZE_ERROR = 0.002, 0.03  # m sideways, and a share of a loose object's size, by which it counts as larger
ORIGIN = Pose.at()
ROOM = 64  # for any objects, the arrays hold a multiple of this many solids


class Fixtures(NamedTuple):
    """Only the first `count` of these (n,) are in use, so that one program serves as objects come and go.

    Attributes:
        tops: Each solid's highest point, m.
        touchable: 1 where the subject may touch it.
        held: (n, arms) 1 where that arm's tool holds it.
    """

    solids: Solids
    tops: Array
    touchable: Array
    held: Array
    count: Array


class Surroundings:
    """Of one scene.

    Attributes:
        names: Of the fixtures, and then the objects.
    """

    def __init__(self, scene: Scene) -> None:
        fixtures, bodies = scene.cell.fixtures, scene.objects.values()
        self._scene, self.names = scene, [*(each.name for each in fixtures), *scene.objects]
        each = [*(one.solids for one in fixtures), *(body.solids for body in bodies)]
        self._solids = Solids.joined([Solids.of([]), *each])
        self._owner = np.repeat(np.arange(len(each)), [len(one.radius) for one in each])
        self._centres = np.reshape([*[np.zeros(3)] * len(fixtures), *(body.centre for body in bodies)], (-1, 3))
        errors = [*[(0, 0)] * len(fixtures), *((POSE_ERROR, SIZE_ERROR * (not body.mounted)) for body in bodies)]
        self._errors = np.reshape(errors, (-1, 2))[self._owner]
        count = len(self._owner) - (len(each[-1].radius) if len(bodies) == 1 else 0)  # an only object is the subject
        self._room = ROOM * (len(self._owner) // ROOM + 1) if scene.any_objects else count
        self._unchanging = None if len(bodies) > 1 else self.at({}, "")

    def of(self, now: State, only: str | None = None) -> Fixtures:
        """What rides on a held subject moves with the tools, so it is left out. With `only`, all else is."""
        if self._unchanging and not now.touches and only is None:
            return self._unchanging
        gone = {now.subject, *now.riders * bool(now.holding.any())}
        if only is not None:
            gone |= {*self.names} - {only}
        touchable = {*now.touches, *now.riders}
        if now.objects and self._scene.objects[now.subject].joint:
            touchable |= {name for name in now.objects if name.partition("/")[0] == now.subject.partition("/")[0]}
        holders = {name: now.objects[name].held_by for name in now.held}
        return self.at(now.poses, now.subject, gone, touchable, holders)

    def at(
        self,
        poses: Mapping[str, Pose],
        subject: str,
        gone: Collection[str] = (),
        touchable: Collection[str] = (),
        holders: Mapping[str, Array] | None = None,
    ) -> Fixtures:
        """With the objects other than the `subject` at their `poses`, where those are given."""
        objects, nobody = self._scene.objects, np.zeros(len(self._scene.robot.arms))
        there = [
            name not in gone and (name not in objects or (name in poses and name != subject)) for name in self.names
        ]
        rows = np.flatnonzero(np.array(there, bool)[self._owner])
        owner, frames = self._owner[rows], Pose.stack([poses.get(name, ORIGIN) for name in self.names])
        frame = Pose(frames.position[owner], frames.rotation[owner])
        pose = frame @ Pose(*(each[rows] for each in self._solids.pose))
        half, radius, tilts = self._solids.half[rows], self._solids.radius[rows], abs(pose.rotation)

        # An object of another size stands on the same floor, with its centre of mass over the same place.
        extents, fixed_point = rotate(tilts, half) + radius[:, None], frame.apply(self._centres[owner])
        floors = np.full(len(self.names), np.inf)
        np.minimum.at(floors, owner, pose.position[:, 2] - extents[:, 2])
        fixed_point[:, 2] = floors[owner]
        sideways, share = self._errors[rows].T[..., None]
        solids = Solids(
            pose,
            half + rotate(tilts.mT, sideways * (1, 1, 0) + share * (abs(pose.position - fixed_point) + extents)),
            radius,
        )

        def padded(values: Floats) -> Floats:
            whole = np.zeros((self._room, *values.shape[1:]))
            whole[: len(values)] = values
            return whole

        held = np.reshape([(holders or {}).get(name, nobody) for name in self.names], (-1, len(nobody)))[owner]
        flags = solids.highest(), np.array([name in touchable for name in self.names])[owner], held
        solids = Solids(Pose(*map(padded, pose)), padded(solids.half), padded(radius))
        return Fixtures._make((solids, *map(padded, flags), np.array(len(rows))))
