"""Distances between things that must not touch, for a batch of arm and payload poses.

They are computed here and not by MuJoCo: MJX has no distance sensors, a contact says nothing until it is too late, and
the planning model stays free of all these collision pairs. Inside this module the batch is the last axis.
"""

from collections.abc import Callable
from functools import partial, reduce
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from prism_core.pose import Array, Pose
from prism_core.robot.kinematics import Chain
from prism_core.solids import FAR, Solids
from prism_planner.scene.hull import Part, can_meet, can_touch, paired_hulls
from prism_planner.scene.scene import Scene, Stations

PAYLOAD_SPHERE_SPACING = 0.06  # m


class Clearances(NamedTuple):
    """Gaps in metres, negative in collision. After the batch's axes comes the arm, then the `Part`.

    Attributes:
        obstacles, table, payload: (..., 2, 3) from each part of each arm. The fixtures count as table.
        own_arm: (..., 2) between the links of one arm.
        other_arm: (..., 2) between the arms: without the tips, and for the tips.
        payload_links, payload_hands: (..., 2) `payload` without the tips, parted at the last joint.
        payload_obstacles, payload_table, payload_fixtures: (...) from the payload.
        payload_tops, payload_sides: (...) to the fixtures that it is over, and to the others. These are exact face to
            face, as contact needs. `payload_fixtures` errs on the safe side there, which keeps routes wide.
    """

    obstacles: Array
    table: Array
    payload: Array
    own_arm: Array
    other_arm: Array
    payload_links: Array
    payload_hands: Array
    payload_obstacles: Array
    payload_table: Array
    payload_fixtures: Array
    payload_tops: Array
    payload_sides: Array

    def forbidden(self) -> Array:
        """The gaps that must stay open whatever the arms do with the payload, (..., gaps)."""
        gaps = self.obstacles, self.table, self.own_arm, self.other_arm, self.payload_obstacles
        xp = self.table.__array_namespace__()
        return xp.concatenate([gap.reshape(*self.payload_obstacles.shape, -1) for gap in gaps], axis=-1)


class Clearance:
    """Measures `Clearances` in a scene. Capsules meet each other exactly, and solids as chains of spheres."""

    def __init__(self, scene: Scene) -> None:
        self._scene, capsules = scene, paired_hulls(scene.tools)
        self._link, part = np.array([(left.link, left.part) for left, _ in capsules]).T
        self._radius = np.array([[[each.radius] for each in pair] for pair in capsules])  # (capsules, arm, 1)
        self._ends = np.array([[(each.start, each.end) for each in pair] for pair in capsules])
        self._payload_spheres = scene.payload.solids.covering_spheres(PAYLOAD_SPHERE_SPACING)
        self._arm_spheres = [self._spheres_of(np.flatnonzero(part == each)) for each in Part]
        wrist = (part == Part.HAND) & (self._link < 6)
        groups = part == Part.LINKS, wrist, (part == Part.HAND) & ~wrist, part == Part.TIPS
        self._spheres_by_group = [self._spheres_of(np.flatnonzero(each)) for each in groups]
        self._off_table = [np.flatnonzero((part == each) & (self._link > 1)) for each in Part]
        pairs = np.array(list(product(range(len(part)), repeat=2)))
        self._movers = [self._spheres_of(each) for each in self._off_table]
        self._own_pairs = pairs[[can_touch(*links) for links in self._link[pairs]]].T
        pairs = pairs[[can_meet(capsules[left][0], capsules[right][1]) for left, right in pairs]]
        has_tip = (part[pairs] == Part.TIPS).any(axis=1)
        self._other_pairs = pairs[~has_tip].T, pairs[has_tip].T

    def __call__(self, stations: Stations, angles: Array, payload: Pose, obstacles: Solids) -> Clearances:
        """For joint angles (*batch, 12), the payload's pose (*batch), and obstacles whose poses broadcast to it."""
        batch = angles.shape[:-1]

        def flat(array: Array, axes: int) -> Array:
            tail = array.shape[array.ndim - axes :]
            return jnp.broadcast_to(array, batch + tail).reshape(np.prod(batch), *tail)

        ends = self._capsule_ends(stations.chain, flat(angles, 1))
        payload = Pose(flat(payload.position, 1), flat(payload.rotation, 2))
        obstacles = obstacles._replace(pose=Pose(flat(obstacles.pose.position, 2), flat(obstacles.pose.rotation, 3)))
        to_obstacles = _distance_to(obstacles)
        position, axes = payload.position.T, payload.rotation.T
        solids = self._scene.payload.solids.carried_by(payload)
        heights = ends[:, :, 2].min(axis=1) - self._radius
        table = jnp.stack([reduce(jnp.minimum, heights[index]) for index in self._off_table], axis=1)

        def payload_to(distance: Callable[[Array], Array]) -> Array:
            return _least(lambda at, radius: distance(position + _mix(axes, at)) - radius, *self._payload_spheres)

        lowest, fixtures = solids.lowest(), stations.fixtures
        payload_fixtures = tops = sides = jnp.full_like(lowest, FAR)
        for index, top in enumerate(fixtures.highest()):
            # Spheres overstate a shape, so above a fixture the height counts: that is exact where things rest on it.
            to_fixture = partial(_to_one, fixtures, index)
            table = jnp.minimum(table, self._to_solids(ends, to_fixture, self._movers, top))
            gap = jnp.maximum(payload_to(to_fixture), lowest - top)
            payload_fixtures = jnp.minimum(payload_fixtures, gap)
            gap = jnp.maximum(gap, _beyond_faces(fixtures, index, solids))
            over = gap < lowest - top + 0.001
            tops, sides = jnp.minimum(tops, jnp.where(over, gap, FAR)), jnp.minimum(sides, jnp.where(over, FAR, gap))
        links, wrists, hands, tips = self._to_solids(ends, _distance_to(solids), self._spheres_by_group).swapaxes(0, 1)
        own, other = self._radius, self._radius[:, ::-1]
        gaps = Clearances(
            obstacles=self._to_solids(ends, to_obstacles, self._arm_spheres),
            table=table,
            payload=jnp.stack([links, jnp.minimum(wrists, hands), tips], axis=1),
            own_arm=_between(ends, ends, self._own_pairs, own, own),
            other_arm=jnp.stack(
                [_between(ends[..., 0, :], ends[..., 1, :], p, own[:, 0], other[:, 0]) for p in self._other_pairs]
            ),
            payload_links=jnp.minimum(links, wrists),
            payload_hands=hands,
            payload_obstacles=payload_to(to_obstacles),
            payload_table=lowest,
            payload_fixtures=payload_fixtures,
            payload_tops=tops,
            payload_sides=sides,
        )
        return Clearances(*(jnp.moveaxis(gap, -1, 0).reshape(batch + gap.shape[:-1]) for gap in gaps))

    def _spheres_of(self, capsules: Array) -> tuple[Array, ...]:
        """Spheres that contain the capsules: each one's capsule, place along it, and radius on each arm (2, 1)."""
        spheres = []
        for index in capsules:
            lengths, radii = np.linalg.norm(np.diff(self._ends[index], axis=1), axis=-1), self._radius[index]
            steps = int(np.ceil(lengths / radii).max())
            spheres += [(index, along, np.hypot(radii, lengths / steps / 2)) for along in np.linspace(0, 1, steps + 1)]
        return tuple(map(np.array, zip(*spheres, strict=True)))

    def _capsule_ends(self, chain: Chain, angles: Array) -> Array:
        """(capsules, 2 ends, xyz, 2 arms, batch). This is `Chain.flange` for every link, with the batch last."""

        def next_link(parent: Array, link: tuple[Array, ...]) -> tuple[Array, Array]:
            offset, turn, cos, sin = link
            x, y, z = (_mix(parent, turn[:, k]) for k in range(3))
            frame = cos * x + sin * y, cos * y - sin * x, z, parent[3] + _mix(parent, offset)
            return frame, frame

        angles = angles.reshape(-1, 2, 6).T
        position, rotation = chain.base
        base = tuple(jnp.broadcast_to(row[..., None], (3, *angles.shape[1:])) for row in (*rotation.T, position.T))
        origins = (jnp.moveaxis(each, 0, -1)[..., None] for each in chain.origins)
        _, links = jax.lax.scan(next_link, base, (*origins, jnp.cos(angles), jnp.sin(angles)))
        frames = [jnp.concatenate([first[None], rest]) for first, rest in zip(base, links, strict=True)]

        def place(end: tuple[Array, Array]) -> Array:
            frame = [row[end[0]] for row in frames]
            return frame[3] + _mix(frame, end[1])

        points = np.moveaxis(self._ends, 1, -1).reshape(-1, 3, 2, 1)
        return jax.lax.map(place, (self._link.repeat(2), points)).reshape(-1, 2, *base[0].shape)

    def _to_solids(self, ends: Array, distance: Callable[[Array], Array], parts: list, top: Array = None) -> Array:
        def gap(capsule: Array, along: Array, radius: Array) -> Array:
            start, end = ends[capsule]
            centre = [start[k] + along * (end[k] - start[k]) for k in range(3)]
            if top is None:
                return distance(centre) - radius
            return jnp.maximum(distance(centre) - radius, centre[2] - jnp.asarray(self._radius)[capsule] - top)

        return jnp.stack([_least(gap, *spheres) for spheres in parts], axis=1)


def _between(first: Array, second: Array, pairs: Array, first_radii: Array, second_radii: Array) -> Array:
    radii = first_radii[pairs[0]] + second_radii[pairs[1]]
    return _least(lambda i, j, radius: segment_distance(*first[i], *second[j]) - radius, *pairs, radii)


def _to_one(solids: Solids, index: int, point: Array) -> Array:
    return _rounded_box_distance(
        point, *(each[index : index + 1] for each in (*solids.pose, solids.half, solids.radius))
    )


def _beyond_faces(solids: Solids, index: int, others: Solids) -> Array:
    """How far `others`, posed (batch, n), lie beyond a face of one of the solids: exact where they face it."""
    centre, axes = solids.pose.position[index], solids.pose.rotation[index]
    offsets = abs((others.pose.position - centre) @ axes) - solids.half[index] - solids.radius[index]
    reach = (abs(axes.T @ others.pose.rotation) * others.half[:, None]).sum(axis=-1) + others.radius[:, None]
    return (offsets - reach).max(axis=-1).min(axis=-1)


def segment_distance(start: Array, end: Array, other_start: Array, other_end: Array) -> Array:
    """The distance between segments, from their ends (xyz, ...)."""
    u, v, w = (
        [a[k] - b[k] for k in range(3)] for a, b in ((end, start), (other_end, other_start), (start, other_start))
    )
    uu, uv, vv, uw, vw = _mix(u, u), _mix(u, v), _mix(v, v), _mix(u, w), _mix(v, w)
    s = jnp.clip((uv * vw - vv * uw) / (uu * vv - uv**2 + 1e-6 * uu * vv), 0, 1)
    t = jnp.clip((uv * s + vw) / vv, 0, 1)
    s = jnp.clip((uv * t - uw) / uu, 0, 1)
    gap = [w[k] + s * u[k] - t * v[k] for k in range(3)]
    return jnp.sqrt(_mix(gap, gap))


def _mix(rows: Array, weights: Array) -> Array:
    return rows[0] * weights[0] + rows[1] * weights[1] + rows[2] * weights[2]


def _distance_to(solids: Solids) -> Callable[[Array], Array]:
    """The distance from points (xyz, ..., batch) to solids posed (batch, n)."""
    centres, axes = jnp.moveaxis(solids.pose.position, 0, -1), jnp.moveaxis(solids.pose.rotation, 0, -1)
    return lambda point: _rounded_box_distance(point, centres, axes, solids.half, solids.radius)


def _least(gap: Callable[..., Array], *tables: Array) -> Array:
    """The smallest `gap` over the rows of the tables."""
    if jax.default_backend() != "cpu":
        return jax.vmap(gap)(*tables).min(axis=0)
    # On a CPU, XLA vectorises a loop's body but not a fused reduction, which takes five times as long.
    first = jnp.full(jax.eval_shape(gap, *(table[0] for table in tables)).shape, jnp.inf)
    return jax.lax.scan(lambda least, row: (jnp.minimum(least, gap(*row)), None), first, tables)[0]


def _rounded_box_distance(point: Array, centres: Array, axes: Array, half: Array, radius: Array) -> Array:
    """Signed distance from `point` (xyz, ...) to the nearest of n solids at `centres` (n, 3, ...), (n, 3, 3, ...)."""
    nearest = jnp.full_like(point[0], FAR)
    for index in range(len(radius)):
        offset = [point[i] - centres[index, i] for i in range(3)]
        x, y, z = (abs(sum(offset[i] * axes[index, i, k] for i in range(3))) - half[index, k] for k in range(3))
        outside = jnp.sqrt(sum(jnp.maximum(each, 0) ** 2 for each in (x, y, z)))
        inside = jnp.minimum(jnp.maximum(jnp.maximum(x, y), z), 0)
        nearest = jnp.minimum(nearest, outside + inside - radius[index])
    return nearest
