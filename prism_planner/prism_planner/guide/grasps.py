"""Grasps, found from an object's shape.

A grasp is two flat, parallel pads that close on it: a gripper's fingers, or two palms. It is good if they touch it
opposite each other, on faces that they do not slide off, and near its centre of mass.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from prism_core.compound import RING
from prism_core.convex import frames_along
from prism_core.pose import Array, Floats, Pose
from prism_core.robot.tools import GRAVITY, PAD_WIDTH, Tool
from prism_planner.guide.rrt import Work
from prism_planner.scene.arm_spec import FINGER_LENGTH
from prism_planner.scene.objects import Body

SEEDS, MOST_RAYS = 150, 2500  # places where fingers are tried, and the points of the surface that those are drawn from
APPROACHES = np.radians([0, 15, -15, 30, -30, 45, -45, 60, -60, 90, -90, 120, -120, 150, -150, 180])  # from above
UPRIGHT, THIN = 0.3, 0.015  # pads are kept upright on faces that slant by a sine of less, unless a wall is so thin, m
LEAN = 0.26  # rad
FACING = 0.65  # the least cosine between a face's normal and the reverse of the one opposite
DEPTHS = 0.001, 0.008, 0.02  # m from a fingertip to the place that it is meant for: the least, a shallow one, the best
SPARE = 0.0025, 0.008  # m between an open finger and the object: the least, and enough
ROOM = 0.006  # m around the open gripper
# m: a depth that holds well, and more room between the gripper's body and an object that is larger, or turns in it.
SURE_DEPTH, IN_FRONT = 0.012, 0.007
FROM_FLOOR = 0.0055  # m under the fingertips
TOUCH, BEYOND = 0.0008, 0.004  # m: the depth of a contact patch, and how far past a pad's edge the slope is taken
STEEPEST, MOST_ASKEW = 0.6, 0.3  # tangents: of that slope, and of the line between the two patches
RUN_INS, HOVER_GAP = np.array([0.055, 0.08, 0.11, 0.15]), 0.032  # m
PALM_HEIGHTS = 0.055, 0.07, 0.09  # m above the floor, at the least: a wrist hangs below its palm
# An open gripper's front, as slabs: half their width, their inner and outer y from a finger's face, and their z, m.
FRONTS = {
    "hand_e": ((0.01, 0, 0.01, 0), (0.0375, -1, 0.0125, -0.05)),
    "franka_hand": ((0.01, 0, 0.016, 0), (0.0105, 0, 0.026, -0.015), (0.029, -1, 0.075, -0.033)),
    "2f85": (
        (0.0145, 0, 0.012, -0.012),
        (0.018, 0, 0.024, -0.022),
        (0.042, -1, 0, -0.07),
        (0.029, -1, 0.04, -0.04),
    ),
}


class Grasps(NamedTuple):
    """n of them, in the object's frame.

    Attributes:
        tips: (n,) a gripper's tip. For palms, the frame midway between them, with y from one to the other.
        centres: (n, 3) between the two contacts.
        widths, patches: (n,) between the pads, and across the smaller contact, m.
        costs: (n,) s that it is worth to avoid what is poor in each.
        run_ins: (n,) the straight way to it from where the tool is clear of the object, m.
    """

    tips: Pose
    centres: Floats
    widths: Floats
    patches: Floats
    costs: Floats
    run_ins: Floats

    def rows(self, index: Array) -> "Grasps":
        """Some of them."""
        return Grasps(self.tips.rows(index), *(each[index] for each in self[1:]))

    @classmethod
    def joined(cls, several: list["Grasps"]) -> "Grasps":
        """One after another."""
        tips = Pose.joined(each.tips for each in several)
        return cls(tips, *map(np.concatenate, zip(*(each[1:] for each in several), strict=True)))

    def forces(self, mass: float, centre: Floats, friction: float, up: Floats, torsion: float = 0.003) -> Floats:
        """(n,) the force on each pad at which friction just bears a `mass` at `centre`, with this way `up`, N."""
        torques = abs((np.cross(centre - self.centres, up)[:, None] @ self.tips.rotation)[:, 0])
        about_pads, across = torsion + self.patches / 4, torsion + (self.widths + self.patches) / 3
        levers = np.sqrt(1 + (torques[:, 1] / about_pads) ** 2 + (torques[:, ::2] ** 2).sum(axis=1) / across**2)
        return -GRAVITY[2] * mass / (2 * friction) * levers


NONE = Grasps(Pose.stack([]), np.zeros((0, 3)), *np.zeros((4, 0)))


def for_fingers(body: Body, tool: Tool, up: Floats) -> Work[Grasps]:
    """With `up` (3,) in its frame, as it rests. A mounted body rests on nothing, so it may be taken from below."""
    (points, _), found, fingers = body.shape.dense, [NONE], tool.fingers
    tree, floor = KDTree(points), -np.inf if body.mounted else float((points @ up).min())
    angles = APPROACHES[: None if body.mounted else 11]
    yield
    seeds = list(zip(*_seeds(body, fingers.stroke, up), strict=True))
    seeds += _leaning(body, seeds, up) if body.mounted else _through_the_middle(body, fingers.stroke, up)
    for number, (centre, axis) in enumerate(seeds):
        down = axis * (axis @ up) - up
        if np.linalg.norm(down) < 0.8 * LEAN:
            down = frames_along(axis)[:, 0]
        down /= np.linalg.norm(down)
        z = np.cos(angles)[:, None] * down + np.sin(angles)[:, None] * np.cross(axis, down)
        frames = np.stack([np.cross(axis, z), np.broadcast_to(axis, z.shape), z], axis=-1)
        near = points[tree.query_ball_point(centre, max(0.04, fingers.stroke / 2 + 0.015))]
        grasps, off_centre = _fitted(tool, Pose(centre, frames), near, body.shape.sparse, up, floor)
        found.append(grasps)
        if ROOM / 2 < abs(off_centre) < 0.015:  # the pads meet more of the object than the ray did
            found.append(_fitted(tool, Pose(centre + off_centre * axis, frames), near, body.shape.sparse, up, floor)[0])
        if number % 2:
            yield
    return with_run_ins(body, tool, Grasps.joined(found))


def as_given(body: Body, tool: Tool, tips: Pose) -> Grasps:
    """A user's own, (n,), with what the fingers would meet there. One that would meet nothing is left out."""
    local = np.moveaxis((body.shape.dense[0] - tips.position[:, None]) @ tips.rotation, -1, 0)
    inside = abs(local[1]) < tool.fingers.stroke / 2
    pads = _closed(
        local[0], local[1], local[2], inside, tool.fingers.width / 2, np.zeros((len(inside), 1)), FINGER_LENGTH
    )
    grasps = Grasps(tips, tips.apply(pads.centres), pads.widths, pads.patches, 0 * pads.patches, 0 * pads.patches)
    return with_run_ins(body, tool, grasps.rows(pads.widths > 0))


def palms_as_given(tips: Pose) -> Grasps:
    """A user's own, (2 n,): each two are the poses of palms that face each other."""
    first, second = tips.position[0:-1:2], tips.position[1::2]
    widths, middles = np.linalg.norm(second - first, axis=1), (first + second) / 2
    y, z = (second - first) / widths[:, None], tips.rotation[1::2, :, 1]
    z = z - y * (y * z).sum(axis=1, keepdims=True)
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    frames = Pose(middles, np.stack([np.cross(y, z), y, z], axis=-1))
    return Grasps(frames, middles, widths, 0 * widths + PAD_WIDTH / 2, 0 * widths, 0 * widths)


def for_palms(body: Body, up: Floats) -> Grasps:
    """Level, and through the vertical of its centre of mass. z is `up` (3,)."""
    points, level = body.shape.dense[0], frames_along(up)
    floor, outline = (points @ up).min(), body.shape.outline
    largest = outline.planes[np.argsort(-np.bincount(outline.face_of, outline.areas))[:24], :3] @ level
    yaws = np.r_[np.arange(0, np.pi, np.pi / 24), np.arctan2(*largest[abs(largest[:, 2]) < UPRIGHT, 1::-1].T) % np.pi]
    yaws = yaws[np.unique((yaws / 0.02).round(), return_index=True)[1]]
    frames, found = level @ np.array([Pose.at(yaw=yaw - np.pi / 2).rotation for yaw in yaws]), [NONE]
    for height in np.unique(np.maximum(body.centre @ up - floor, PALM_HEIGHTS).round(3)):
        middle = body.centre + (floor + height - body.centre @ up) * up
        offsets = points - middle
        x, y, z = np.moveaxis(offsets[abs(offsets @ up) < PAD_WIDTH / 2 + BEYOND][::2] @ frames, -1, 0)
        if not x.size:
            continue
        pads = _closed(x, y, z, np.True_, PAD_WIDTH / 2, np.full((len(x), 1), PAD_WIDTH / 2), PAD_WIDTH)
        at = Pose(middle, frames)
        tips, costs = (
            Pose(at.apply(pads.centres * (0, 1, 0)), frames),
            6 * pads.askew + pads.slopes + 0.2 * (height < 0.06),
        )
        each = Grasps(
            tips, at.apply(pads.centres), pads.widths, pads.patches, costs + 0.3 * (pads.patches < 0.01), 0 * costs
        )
        found.append(each.rows((pads.widths > 0) & (pads.askew < MOST_ASKEW) & (pads.slopes < STEEPEST)))
    return Grasps.joined(found)


def with_run_ins(body: Body, tool: Tool, grasps: Grasps) -> Grasps:
    """The planner keeps tools off the solids that contain the object, so it is those that they must be clear of."""
    ends = np.array([(0, y, -back - 0.01) for back in RUN_INS for y in np.array([-0.5, 0, 0.5]) * tool.fingers.stroke])
    points = grasps.tips.position[:, None] + ends @ grasps.tips.rotation.mT
    clear = body.solids.distance(points.reshape(-1, 3)).reshape(len(points), len(RUN_INS), 3).min(axis=-1) > HOVER_GAP
    clear[:, -1] = True
    return grasps._replace(run_ins=RUN_INS[clear.argmax(axis=1)])


def _seeds(body: Body, stroke: float, up: Floats) -> tuple[Floats, Floats]:
    """Places (n, 3) where it is thin enough, and the axes (n, 3) across them: spread over all parts, and all ways."""
    shape, (points, normals) = body.shape, body.shape.dense
    faces = np.flatnonzero(normals.any(axis=1))
    parts = shape.depths(points[faces]).argmax(axis=1)
    # A handle has little area, so each part gets as many rays.
    weights = 1 / np.bincount(parts)[parts]
    drawn = np.random.default_rng(0).choice(len(faces), min(len(faces), MOST_RAYS), False, weights / weights.sum())
    points, axes, parts = points[faces[drawn]], normals[faces[drawn]], parts[drawn]
    points, axes, parts = np.tile(points, (2, 1)), np.tile(axes, (2, 1)), np.tile(parts, 2)
    across_hollows = np.arange(len(points)) >= len(drawn)

    def widths_along(points: Floats, axes: Floats, across_hollows: Array) -> Floats:
        begins, ends = shape.spans(points, -axes)
        through, last = np.zeros(len(points)), ends.max(axis=1)
        for _ in range(4):  # on through the parts that adjoin
            through = np.where(begins < through[:, None] + 0.001, ends, 0).max(axis=1)
        return np.where(across_hollows, np.where(last > through + 0.001, last, 0), through)

    # The pads lie midway between the two faces, which must be nearly opposite.
    widths = widths_along(points, axes, across_hollows)
    kept = (widths > 0.0015) & (widths < 1.15 * stroke)
    points, axes, parts = points[kept], axes[kept], parts[kept]
    widths, across_hollows = widths[kept], across_hollows[kept]
    opposite = -normals[faces[KDTree(shape.dense[0][faces]).query(points - widths[:, None] * axes)[1]]]
    facing, axes = (axes * opposite).sum(axis=1), axes + opposite
    axes /= np.linalg.norm(axes, axis=1, keepdims=True) + 1e-9
    axes -= np.where((abs(axes @ up) < UPRIGHT) & (widths > THIN) & (not body.mounted), axes @ up, 0)[:, None] * up
    axes /= np.linalg.norm(axes, axis=1, keepdims=True) + 1e-9
    widths = widths_along(points, axes, across_hollows)
    fits = (widths > 0.0015) & (widths < stroke - 2 * SPARE[0]) & (facing > FACING)
    fits &= (
        body.mounted
        | (abs(axes @ up) < 0.7)
        | ((points - shape.dense[0][(shape.dense[0] @ up).argmin()]) @ up > stroke)
    )
    centres, axes, parts = (points - widths[:, None] / 2 * axes)[fits], axes[fits], parts[fits]
    if not len(centres):
        return centres, axes
    # Farthest-point sampling, which is denser on small parts and near the vertical through the centre of mass.
    levers = np.linalg.norm(np.cross(centres - body.centre, up), axis=1)
    sizes = np.array([np.ptp(hull.vertices, axis=0).max() for hull in shape.hulls])[parts]
    density = 1 / (0.03 + sizes) if body.mounted else 1 / (0.015 + levers)
    apart, chosen = np.ones(len(centres)), list[int]()
    while len(chosen) < SEEDS and apart[best := (apart * density).argmax()] > 0.004:
        chosen.append(best)
        turn = 0.05 * np.linalg.norm(np.cross(axes, axes[best]), axis=1)
        apart = np.minimum(apart, np.linalg.norm(centres - centres[best], axis=1) + turn)
    return centres[chosen], axes[chosen]


def _leaning(body: Body, seeds: list[tuple[Floats, Floats]], up: Floats) -> list[tuple[Floats, Floats]]:
    """The upright axes, leant inward. So a wide gripper takes a low handle from a little above, clear of the table."""
    inward = [
        (centre, np.cross(up, np.cross(body.centre - centre, up))) for centre, axis in seeds if abs(axis @ up) > 0.9
    ]
    return [
        (centre, np.cos(LEAN) * up + np.sin(LEAN) * way / np.linalg.norm(way)) for centre, way in inward if way.any()
    ]


def _through_the_middle(body: Body, stroke: float, up: Floats) -> list[tuple[Floats, Floats]]:
    """Level axes through the centre of mass. Flat pads hold a lens by its rim, where no two faces are opposite."""
    axes = RING[:16] @ frames_along(up).T
    begins, ends = body.shape.spans(np.tile(body.centre, (len(axes), 1)), axes)
    first, last = begins.min(axis=1), ends.max(axis=1)
    fitting = np.flatnonzero((last > first) & (last < first + stroke - 2 * SPARE[0]))
    return [(body.centre + (first[n] + last[n]) / 2 * axes[n] + 0.002 * up, axes[n]) for n in fitting]


def _fitted(tool: Tool, seed: Pose, near: Floats, all_over: Floats, up: Floats, floor: float) -> tuple[Grasps, float]:
    """At one place, from each side (k,) as deep as the open gripper can come. `near` are the fine points around it.

    Also returns how far the middle between the pads is from that place, m.
    """
    fingers, half = tool.fingers, tool.fingers.stroke / 2
    offsets = (np.vstack([near, all_over]) - seed.position).astype(np.float32)
    y = offsets @ seed.rotation[0, :, 1].astype(np.float32)
    ahead_of_it = abs(y) < half + FRONTS[tool.type][-1][2] + ROOM
    offsets, y = offsets[ahead_of_it], y[ahead_of_it]
    x, z = (seed.rotation[..., axis].astype(np.float32) @ offsets.T for axis in (0, 2))

    # Whatever is behind the gripper's front is in the way as it comes in.
    deepest, tilts, sideways = np.full(len(x), np.inf), up @ seed.rotation, abs(x)
    for width, inner, outer, front in FRONTS[tool.type]:
        band = (abs(y) > half + inner - SPARE[0] / 2) & (abs(y) < half + outer + ROOM)
        ahead = np.where(sideways[:, band] < width + ROOM, z[:, band], np.inf).min(axis=1, initial=np.inf)
        deepest = np.minimum(deepest, ahead - front - 0.7 * ROOM)
    above = seed.position @ up - floor - FROM_FLOOR - abs(tilts[:, :2]) @ (fingers.width / 2, half + 0.0125)
    lowest = above / np.maximum(-tilts[:, 2], 1e-6)

    between = abs(y) < half
    back = fingers.drawn_back(min(2 * abs(y[np.hypot(x[0], z[0]) < 0.006]).max(initial=0), fingers.stroke))
    deepest -= back
    roomy = np.maximum(deepest - IN_FRONT, np.minimum(deepest, SURE_DEPTH))
    depths = np.minimum(np.minimum(roomy, lowest - back), np.array(DEPTHS[:0:-1])[:, None])
    if not (some := (depths > DEPTHS[0]) & np.array([depths[0] > 0, depths[0] > 1.5 * DEPTHS[1]])).any():
        return NONE, 0.0
    sides, depths = np.nonzero(some)[1], depths[some]
    x, z, frames = x[:, between][sides], z[:, between][sides], Pose(seed.position, seed.rotation[sides])
    pads = _closed(x, y[between], z, np.True_, fingers.width / 2, depths[:, None], FINGER_LENGTH)
    spare = half - pads.widths / 2
    shallow = np.interp(depths, (0, SURE_DEPTH, DEPTHS[2]), (0.85, 0.07, 0))
    costs = 5 * pads.askew + 3 * pads.slopes + shallow + 0.3 * (1 - pads.patches / 0.015).clip(0)
    costs += 3 * (1 - spare / SPARE[1]).clip(0) + 0.6 * (1 - (deepest[sides] - depths) / IN_FRONT).clip(0)
    tips = Pose(frames.apply(np.c_[0 * depths, pads.centres[:, 1], depths + back]), frames.rotation)
    usable = (pads.widths > 0.0015) & (spare > SPARE[0]) & (abs(pads.centres[:, 1]) < ROOM / 2)
    grasps = Grasps(tips, frames.apply(pads.centres), pads.widths, pads.patches, costs, 0 * costs)
    return grasps.rows(usable & (pads.askew < MOST_ASKEW) & (pads.slopes < STEEPEST)), float(pads.centres[0, 1])


class _Pads(NamedTuple):
    widths: Floats
    centres: Floats
    patches: Floats
    askew: Floats
    slopes: Floats


def _closed(x: Floats, y: Floats, z: Floats, among: Array, half_width: float, front: Floats, length: float) -> _Pads:
    """Where pads stop that close along y on points (k, n). They span ± `half_width` in x, and in z up to `front`."""
    outside = np.where(among, np.maximum(np.maximum(abs(x) - half_width, z - front), front - length - z), np.inf)
    across, touched, ranges, slopes = np.stack([x, z]), [], [], np.zeros(len(x))
    rim = (outside >= 0) & (outside < BEYOND)
    beyond = rim & (x < -half_width), rim & (x > half_width), rim & (abs(x) < half_width)
    for signed in (y, -y):
        touched.append(extreme := np.where(outside < 0, signed, -1).max(axis=1, initial=-1))
        # A pad whose two edges bear on a hollow face is held between them, so it is the difference that counts.
        left, right, end = (
            (np.where(each, signed, -1).max(axis=1, initial=-1) - extreme).clip(0) / BEYOND for each in beyond
        )
        slopes[:] = np.maximum(slopes, np.hypot(left - right, end))
        patch = (outside < 0) & (signed > extreme[:, None] - TOUCH)
        ranges.append([np.where(patch, sign * across, -1).max(axis=-1, initial=-1) * sign for sign in (-1, 1)])
    (lows, highs), widths = np.swapaxes(ranges, 0, 1), touched[0] + touched[1]
    shared = lows.max(axis=0), highs.min(axis=0)
    askew = np.linalg.norm((shared[0] - shared[1]).clip(0), axis=0) / np.maximum(widths, 0.005)
    middle = (shared[0] + shared[1]) / 2
    patches = np.linalg.norm((highs - lows).clip(0), axis=1).mean(axis=0)
    return _Pads(widths, np.c_[middle[0], (touched[0] - touched[1]) / 2, middle[1]], patches, askew, slopes)
