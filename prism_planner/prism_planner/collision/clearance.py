"""Gaps between things that must not touch, for a batch of arm and object poses.

They are computed here and not by MuJoCo: MJX has no distance sensors, a contact says nothing until it is too late, and
the planning model stays free of all these collision pairs.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from prism_core.convex import directions
from prism_core.pose import Array, Floats, Pose
from prism_core.robot.kinematics import Chain
from prism_core.solids import FAR, Solids
from prism_planner.collision.distance import between_segments, beyond_faces, least, over_first, to_each, to_nearest
from prism_planner.collision.surroundings import Fixtures, Surroundings
from prism_planner.runtime import materialised
from prism_planner.scene.hull import Part, can_meet, can_touch, hull, tip_corners
from prism_planner.scene.objects import SPECK, Body
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import State

LEAST_GAP = 0.002  # m; no plan comes nearer than this to a forbidden contact
SPHERE_SPACING = 0.06  # m, of the spheres that cover an object
SPHERES, CORNERS, PARTS = 32, 64, 64  # of any object, at the most
CARGO_GRID = 0.01  # m to which a box around cargo is rounded up, so that a tracker's noise seldom changes it
KEPT = 128  # geometries, each of an object with one cargo
FIRST_FREE_LINK = 2  # the base and the link that turns on it cannot come any nearer to what carries them


Cargo = tuple[tuple[float, ...], ...]
"""Boxes in the subject's frame, each by its least and its most x, y and z, in CARGO_GRID."""


class Geometry(NamedTuple):
    """What programs take as arrays, so that another base, size or subject compiles nothing anew.

    Attributes:
        parts, part_count: The subject's solids in its own frame, and how many of them are in use.
        bounds: A few that contain it too.
        covering: The centres (n, 3) and radii (n,) of spheres that do.
        corners: The same of balls whose hull is its own.
    """

    chain: Chain
    parts: Solids
    part_count: Array
    bounds: Solids
    covering: tuple[Array, Array]
    corners: tuple[Array, Array]


class Clearances(NamedTuple):
    """Gaps in metres, negative in collision. After the batch's axes comes the arm, then the `Part`.

    Attributes:
        obstacles, table, subject: (..., arms, 4) from each part of each arm. Fixtures and other objects count as table.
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


def _boxes(ends: Floats) -> Solids:
    """From extents (n, 2, 3)."""
    return Solids(Pose.stack([*map(Pose.at, ends.mean(axis=1))]), np.ptp(ends, axis=1) / 2, np.zeros(len(ends)))


class Clearance:
    """Measures `Clearances` in a scene. Capsules meet each other exactly, and solids as chains of spheres.

    Attributes:
        identity: All of the scene that is compiled into a program that calls it.
        geometry: Gives the `Geometry` of a subject with any `Cargo`.
    """

    def __init__(self, scene: Scene) -> None:
        self._scene, self.surroundings, arms = scene, Surroundings(scene), scene.robot.arms
        self.geometry, self._outlines = lru_cache(KEPT)(self._geometry), lru_cache(KEPT)(self._outlines_of)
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

        # The points to place: every capsule's start, then every end, the spheres, and the corners of the tips.
        centres = (1 - along) * ends[self._shell, 0] + along * ends[self._shell, 1]
        tools = zip(arms, scene.tools.each, strict=True)
        corners = [(arm.chain.flange @ tool.tip).apply(tip_corners(tool, scene.tools.grip)) for arm, tool in tools]
        self._points = np.vstack([ends[:, 0], ends[:, 1], centres, *corners]).astype(np.float32)
        frame = self._link * len(arms) + self._arm
        last = [arm.joints * len(arms) + index for index, arm in enumerate(arms)]
        self._frame = np.concatenate([frame, frame, frame[self._shell], np.repeat(last, len(corners[0]))])
        self._at_tip = np.array([shell.at_tip for shell in shells])[self._shell, None]

        # First each arm's own pairs, then those between the arms: without a tip, and with one.
        self._pairs: list[list[tuple[int, int]]] = [[] for _ in range(len(arms) + 2)]
        for (i, first), (j, second) in combinations(enumerate(shells), 2):
            if self._arm[i] != self._arm[j]:
                if can_meet(first, second):
                    self._pairs[len(arms) + (Part.TIPS in (first.part, second.part))].append((i, j))
            elif can_touch(arms[self._arm[i]], first, second):
                self._pairs[self._arm[i]].append((i, j))

    def cargo(self, now: State) -> Cargo:
        """What rides on the held subject and sticks out of it. A drawer's contents are checked along its joint."""
        bodies = self._scene.objects
        if not (self._scene.any_objects and now.holding.any() and now.riders) or bodies[now.subject].mounted:
            return ()
        own, within = bodies[now.subject].shape.extent(Pose.at()), now.pose.inverse()
        boxes = (bodies[name].shape.extent(within @ now.poses[name]) for name in now.riders)
        outside = (each for each in boxes if ((each - own) * [[-1], [1]]).max() > CARGO_GRID / 2)
        return tuple((*np.floor(low / CARGO_GRID), *np.ceil(high / CARGO_GRID)) for low, high in outside)

    def _geometry(self, subject: str, cargo: Cargo = ()) -> Geometry:
        """Its arrays repeat, up to the sizes of the object that has most."""
        bodies = self._scene.objects or {subject: SPECK}
        each = {name: self._outlines(body, cargo * (name == subject)) for name, body in bodies.items()}
        if self._scene.any_objects:
            sizes = [PARTS, 1, SPHERES, CORNERS]
        else:
            sizes = np.max([[len(one[-1]) for one in outlines] for outlines in each.values()], axis=0).tolist()
        parts, *others = (
            jax.tree.map(lambda array, size=size: np.resize(array, (size, *array.shape[1:])), one)
            for size, one in zip(sizes, each[subject], strict=True)
        )
        return Geometry(self._scene.robot.chain, parts, np.array(len(each[subject][0].radius)), *others)

    def _outlines_of(
        self, body: Body, cargo: Cargo
    ) -> tuple[Solids, Solids, tuple[Floats, Floats], tuple[Floats, Floats]]:
        shape, (corners, radii) = body.shape, body.shape.corners
        if len(radii) > CORNERS:  # those that are lowest on the faces that it rests on, and then on any side
            lowest = (np.vstack([body.faces[:8], directions(4 * CORNERS)]) @ corners.T + radii).argmax(axis=1)
            kept = [*dict.fromkeys(lowest[np.r_[:8, 8 + np.arange(len(lowest) - 8) * 37 % (len(lowest) - 8)]])][
                :CORNERS
            ]
            corners, radii = corners[kept], radii[kept]
        parts = shape.solids if len(shape.solids.radius) <= PARTS else shape.bounds
        if not self._scene.any_objects:
            return parts, parts, parts.covering_spheres(SPHERE_SPACING), (corners, radii)
        coarse, bounds = parts if len(parts.radius) + len(cargo) <= SPHERES else shape.bounds, shape.bounds
        if cargo:
            ends = CARGO_GRID * np.reshape(cargo, (-1, 2, 3))
            whole = np.vstack([*ends, shape.extent(Pose.at())])
            parts = coarse = Solids.joined([coarse, _boxes(ends)])
            bounds = _boxes(np.array([[whole.min(axis=0), whole.max(axis=0)]]))
        spacings = 2 * shape.ball[1] * np.geomspace(0.04, 1, 24)
        spacing = next(
            each
            for each in spacings
            if np.ceil(2 * coarse.half / each).clip(1).prod(axis=1).sum() <= SPHERES or each == spacings[-1]
        )
        covering = coarse.covering_spheres(spacing if spacing < spacings[-1] else np.inf)
        return parts, bounds, covering, (corners, radii)

    def __call__(
        self, geometry: Geometry, frames: Sequence[Pose], subject: Pose, obstacles: Solids, fixtures: Fixtures
    ) -> Clearances:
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
        start, end, spheres, tips = jnp.split(points, np.cumsum([*[len(self._radius)] * 2, len(self._shell)]), axis=1)

        subject, obstacles = flat(subject, 0), obstacles._replace(pose=flat(obstacles.pose, 1))
        bounds, (centres, radii) = geometry.bounds.carried_by(subject), geometry.covering
        covering = Pose(*(each[:, None] for each in subject)).apply(centres).T
        at, axes = materialised((subject.position.T, subject.rotation.transpose(1, 2, 0)))
        corners, rounding = geometry.corners
        lowest = at[2] + least(sum(corners[:, k, None] * axes[2, k] for k in range(3)) - rounding[:, None])
        radius, arm = self._sphere_radius[:, None], self._arm[self._shell]
        heights, under_tips = (
            spheres[2] - self._radius[self._shell, None],
            least(tips[2], np.split(np.arange(len(tips[2])), arms)),
        )
        heights = materialised(jnp.where(self._at_tip, jnp.maximum(heights, under_tips[arm]), heights))
        may_hold = FAR * (self._part[self._shell] >= Part.TOOL)

        def nearer(gaps: tuple[Array, ...], fixture: tuple[Solids, Array, Array, Array]) -> tuple[Array, ...]:
            # Spheres overstate a shape, so above a fixture the height counts: that is exact where things rest on it.
            solid, top, touchable, held = fixture
            of_arms = jnp.maximum(to_each(spheres, solid) - radius, heights - top) + (may_hold * held[arm])[:, None]
            above = lowest - top
            gap = jnp.maximum(least(to_each(covering, solid) - radii[:, None]), above) + FAR * touchable
            exact = jnp.maximum(gap, beyond_faces(solid, bounds))
            over = exact < above + 0.001
            new = of_arms, gap, jnp.where(over, exact, FAR), jnp.where(over, FAR, exact)
            return tuple(map(jnp.minimum, gaps, new))

        far = jnp.full_like(lowest, FAR)
        table, *to_fixtures = over_first(fixtures.count, fixtures[:-1], nearer, (heights, far, far, far))
        within = materialised(
            jnp.stack([sum((spheres[k] - at[k]) * axes[k, own] for k in range(3)) for own in range(3)])
        )
        to_subject = over_first(
            geometry.part_count,
            geometry.parts,
            lambda gaps, part: jnp.minimum(gaps, to_each(within, part)),
            jnp.full_like(heights, FAR),
        )
        to_obstacles = to_nearest(jnp.concatenate([spheres, covering], axis=1), obstacles)
        between = self._between_shells(start, end)
        gaps = Clearances(
            self._by_part(to_obstacles[: len(radius)] - radius, 1),  # no motion changes the base's gap
            self._by_part(table, FIRST_FREE_LINK),
            self._by_part(to_subject - radius),
            between[:arms],
            between[arms:],
            least(to_obstacles[len(radius) :] - radii[:, None]),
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
