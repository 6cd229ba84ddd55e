"""Gaps between things that must not touch, for a batch of arm and object poses.

They are computed here and not by MuJoCo: MJX has no distance sensors, a contact says nothing until it is too late, and
the planning model stays free of all these collision pairs.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from prism_core.pose import Array, Floats, Pose
from prism_core.robot.kinematics import Chain
from prism_core.solids import FAR, Solids
from prism_planner.collision.distance import between_segments, beyond_faces, least, to_each, to_nearest
from prism_planner.runtime import materialised
from prism_planner.scene.hull import Part, can_meet, can_touch, hull
from prism_planner.scene.objects import SPECK
from prism_planner.scene.scene import Scene

LEAST_GAP = 0.002  # m; no plan comes nearer than this to a forbidden contact
SPHERE_SPACING = 0.06  # m, of the spheres that cover an object
FIRST_FREE_LINK = 2  # the base and the link that turns on it cannot come any nearer to what carries them


class Geometry(NamedTuple):
    """What programs take as arrays, so that another base, size or subject compiles nothing anew.

    Attributes:
        parts: The subject's, in its own frame.
        centres, radii: (n, 3) and (n,) of spheres that contain those.
    """

    chain: Chain
    fixtures: Solids
    parts: Solids
    centres: Array
    radii: Array


class Clearances(NamedTuple):
    """Gaps in metres, negative in collision. After the batch's axes comes the arm, then the `Part`.

    Attributes:
        obstacles, table, subject: (..., arms, 4) from each part of each arm. The fixtures count as table.
        own_arm: (..., arms) between the links of one arm.
        other_arm: (..., 2) between the arms: without the tips, and for the tips.
        subject_obstacles, subject_table, subject_fixtures: (...) from the object that the phase is about.
        subject_tops, subject_sides: (...) to the fixtures that it is over, and to the others. These are exact face to
            face, as contact needs. `subject_fixtures` errs on the safe side there, which keeps routes wide.
    """

    obstacles: Array
    table: Array
    subject: Array
    own_arm: Array
    other_arm: Array
    subject_obstacles: Array
    subject_table: Array
    subject_fixtures: Array
    subject_tops: Array
    subject_sides: Array

    def forbidden(self) -> Array:
        """The gaps that must stay open whatever the arms do with the subject, (..., gaps)."""
        gaps = self.obstacles, self.table, self.own_arm, self.other_arm, self.subject_obstacles
        xp = self.table.__array_namespace__()
        return xp.concatenate([gap.reshape(*self.subject_obstacles.shape, -1) for gap in gaps], axis=-1)

    def flat(self) -> Array:
        """All of them side by side, (..., gaps)."""
        xp = self.table.__array_namespace__()
        return xp.concatenate([gap.reshape(*self.subject_obstacles.shape, -1) for gap in self], axis=-1)

    @classmethod
    def of(cls, flat: Array, arms: int) -> "Clearances":
        """The reverse of `flat`. Of a NumPy array, the fields are views."""
        shapes = _shapes(arms)
        ends = pairwise(accumulate(map(math.prod, shapes), initial=0))
        return cls(*(flat[..., a:b].reshape(flat.shape[:-1] + each) for (a, b), each in zip(ends, shapes, strict=True)))

    @classmethod
    def filled(cls, arms: int, rest: float, **given: ArrayLike) -> Floats:
        """(gaps,) flat, with the `given` fields broadcast to their shapes and `rest` in the others."""
        fields = zip(cls._fields, _shapes(arms), strict=True)
        return np.concatenate([np.broadcast_to(given.get(name, rest), shape).ravel() for name, shape in fields])


def _shapes(arms: int) -> list[tuple[int, ...]]:
    return [*[(arms, len(Part))] * 3, (arms,), (2,), *[()] * 5]


class Clearance:
    """Measures `Clearances` in a scene. Capsules meet each other exactly, and solids as chains of spheres.

    Attributes:
        identity: All of the scene that is compiled into a program that calls it.
    """

    def __init__(self, scene: Scene) -> None:
        self._scene, arms = scene, scene.robot.arms
        hulls = [hull(arm, tool, scene.tools.grip) for arm, tool in zip(arms, scene.tools.each, strict=True)]
        self.identity, shells = repr((hulls, [arm.model.nested for arm in arms])), [s for some in hulls for s in some]
        self._arm = np.repeat(np.arange(len(arms)), [len(each) for each in hulls])
        self._link, self._part = np.array([(shell.link, shell.part) for shell in shells]).T
        ends = np.array([(shell.start, shell.end) for shell in shells])
        self._radius = np.array([shell.radius for shell in shells])

        lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
        steps = np.maximum(1, np.ceil(lengths / self._radius)).astype(int)
        self._shell = np.repeat(np.arange(len(shells)), steps + 1)  # of each sphere
        along = np.concatenate([np.linspace(0, 1, count + 1) for count in steps])[:, None]
        self._sphere_radius = np.hypot(self._radius, lengths / steps / 2)[self._shell]

        # The points to place: every capsule's start, then every end, then the spheres.
        centres = (1 - along) * ends[self._shell, 0] + along * ends[self._shell, 1]
        self._points = np.vstack([ends[:, 0], ends[:, 1], centres]).astype(np.float32)
        frame = self._link * len(arms) + self._arm
        self._frame = np.concatenate([frame, frame, frame[self._shell]])

        # First each arm's own pairs, then those between the arms: without a tip, and with one.
        self._pairs: list[list[tuple[int, int]]] = [[] for _ in range(len(arms) + 2)]
        for (i, first), (j, second) in combinations(enumerate(shells), 2):
            if self._arm[i] != self._arm[j]:
                if can_meet(first, second):
                    self._pairs[len(arms) + (Part.TIPS in (first.part, second.part))].append((i, j))
            elif can_touch(arms[self._arm[i]], first, second):
                self._pairs[self._arm[i]].append((i, j))

    @cache  # noqa: B019 (it lasts as long as its planner)
    def geometry(self, subject: str) -> Geometry:
        """Parts and spheres repeat, up to the count of the object that has most."""
        bodies = self._scene.objects or {subject: SPECK}
        spheres = {name: body.solids.covering_spheres(SPHERE_SPACING) for name, body in bodies.items()}
        most_parts, most_spheres = max(len(b.parts) for b in bodies.values()), max(len(r) for _, r in spheres.values())

        def repeated(count: int, *arrays: Array) -> tuple[Array, ...]:
            return jax.tree.map(lambda each: np.resize(each, (count, *each.shape[1:])), arrays)

        parts, covering = repeated(most_parts, bodies[subject].solids), repeated(most_spheres, *spheres[subject])
        return Geometry(self._scene.robot.chain, self._scene.fixtures, *parts, *covering)

    def __call__(self, geometry: Geometry, frames: Sequence[Pose], subject: Pose, obstacles: Solids) -> Clearances:
        """For the links' `frames` (*batch, arms), the subject's pose (*batch), and obstacles that broadcast to it."""
        batch, arms = frames[0].rotation.shape[:-3], len(self._scene.robot.arms)

        def flat(pose: Pose, axes: int) -> Pose:
            tail = pose.position.shape[pose.position.ndim - 1 - axes :]
            spread = (jnp.broadcast_to(each, (*batch, *tail, *[3] * n)) for n, each in enumerate(pose))
            return Pose(*(each.reshape(math.prod(batch), *each.shape[len(batch) :]) for each in spread))

        links = (flat(frame, 1) for frame in (geometry.chain.base, *frames))
        columns = jnp.stack([jnp.concatenate([turn, at[..., None]], axis=-1) for at, turn in links])
        columns = materialised(materialised(columns).transpose(4, 3, 0, 2, 1).reshape(4, 3, -1, math.prod(batch)))
        *axes, origins = columns[:, :, self._frame]
        points = materialised(origins + sum(axes[k] * self._points[:, k, None] for k in range(3)))
        start, end, spheres = jnp.split(points, len(self._radius) * np.array([1, 2]), axis=1)
        subject, obstacles = flat(subject, 0), obstacles._replace(pose=flat(obstacles.pose, 1))
        parts = geometry.parts.carried_by(subject)
        covering = Pose(*(each[:, None] for each in subject)).apply(geometry.centres).T
        radius, lowest = self._sphere_radius[:, None], parts.lowest()
        heights = spheres[2] - self._radius[self._shell, None]

        def nearer(gaps: tuple[Array, ...], fixture: tuple[Solids, Array]) -> tuple[tuple[Array, ...], None]:
            # Spheres overstate a shape, so above a fixture the height counts: that is exact where things rest on it.
            (solid, top), above = fixture, lowest - fixture[1]
            of_arms = jnp.maximum(to_each(spheres, solid) - radius, heights - top)
            gap = jnp.maximum(least(to_each(covering, solid) - geometry.radii[:, None]), above)
            exact = jnp.maximum(gap, beyond_faces(solid, parts))
            over = exact < above + 0.001
            new = of_arms, gap, jnp.where(over, exact, FAR), jnp.where(over, FAR, exact)
            return tuple(map(jnp.minimum, gaps, new)), None

        far, fixtures = jnp.full_like(lowest, FAR), geometry.fixtures
        (table, *to_fixtures), _ = jax.lax.scan(nearer, (heights, far, far, far), (fixtures, fixtures.highest()))
        to_obstacles = to_nearest(jnp.concatenate([spheres, covering], axis=1), obstacles)
        between = self._between_shells(start, end)
        gaps = Clearances(
            self._by_part(to_obstacles[: len(radius)] - radius, 1),  # no motion changes the base's gap
            self._by_part(table, FIRST_FREE_LINK),
            self._by_part(to_nearest(spheres, parts) - radius),
            between[:arms],
            between[arms:],
            least(to_obstacles[len(radius) :] - geometry.radii[:, None]),
            lowest,
            *to_fixtures,
        )
        return Clearances(*(jnp.moveaxis(gap, -1, 0).reshape(batch + gap.shape[:-1]) for gap in gaps))

    def _by_part(self, gaps: Array, first_link: int = 0) -> Array:
        """(arms, 4, batch) the least of the spheres' `gaps` (n, batch)."""
        group = np.where(self._link >= first_link, self._arm * len(Part) + self._part, -1)[self._shell]
        members = [np.flatnonzero(group == each) for each in range(len(self._scene.robot.arms) * len(Part))]
        return least(gaps, members).reshape(-1, len(Part), gaps.shape[-1])

    def _between_shells(self, start: Array, end: Array) -> Array:
        first, second = np.array([pair for pairs in self._pairs for pair in pairs]).T
        apart = between_segments(start[:, first], end[:, first], start[:, second], end[:, second])
        members = np.split(np.arange(len(first)), np.cumsum([len(pairs) for pairs in self._pairs])[:-1])
        return least(apart - (self._radius[first] + self._radius[second])[:, None], members)
