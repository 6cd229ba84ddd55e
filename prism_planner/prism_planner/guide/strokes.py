"""Pushes, chosen by physics: each candidate stroke is rolled out in MuJoCo with the object's own shape and mass.

In a stroke the tool keeps its height and its tilt. It comes up to the object in a straight line, and then follows an arc.
"""

from itertools import product
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from prism_core.pose import Floats, Pose
from prism_core.robot.robot import Arm
from prism_core.robot.tools import GRAVITY, Tool
from prism_planner.guide.rrt import Work
from prism_planner.rollout.model import ARMATURE
from prism_planner.scene import hull
from prism_planner.scene.arm_spec import SLIDE, add_fingers, add_pad
from prism_planner.scene.objects import Body
from prism_planner.scene.poses import pointing
from prism_planner.scene.spec import add_object, add_table, new_spec, place_fingers

TIMESTEP, SPEED, SAMPLE = 0.005, 0.0714, 0.005  # s, m/s, and m of the stroke between the poses that are kept
LONGEST, TOO_LONG = 0.45, 0.02  # m: of a stroke, and by which it is rolled out beyond its end
FROM_FLOOR, GAP, NEARLY = 0.007, 0.025, 0.002  # m: under the tool, and from the object at the start and at the arc's
LEVER = 0.28  # m of pushing that a radian of error takes to mend
ANOTHER, EFFORT = 0.04, 0.05  # m that one more stroke is worth, and the share of a stroke's length that counts
WEDGED = 3.5  # times the force that slides the object
SIDEWAYS = np.radians(50)  # between the way that a tool faces and the way that it goes
TURNING_RADII = 0.05, 0.11  # m
FINALISTS = 10


class Stroke(NamedTuple):
    """In the cell's frame. Lengths count from the start of the arc, so that the way in is from −`lead` to 0.

    Attributes:
        start: (3,) x, y and heading of the tool there.
        twist: (3,) its motion for each metre, in its own heading: forward, to the left, and its turn.
        tip: The tool's tip on the floor's frame at that place.
        track: (n, 3) the object's x, y and turn after each SAMPLE, as physics foresees them.
        costs: (n,) of ending there: about the metres that are then left to push.
    """

    start: Floats
    twist: Floats
    lead: float
    tip: Pose
    shut: bool
    track: Floats = np.zeros((0, 3))
    costs: Floats = np.zeros(0)

    def tips(self, lengths: ArrayLike) -> Pose:
        """(n,) the tool's poses at these `lengths` (n,)."""
        along, (forward, left, rate) = np.maximum(lengths, 0), self.twist
        turn = rate * along
        ahead, aside = along * np.sinc(turn / np.pi), along * np.sinc(turn / 2 / np.pi) * np.sin(turn / 2)
        x, y = forward * ahead - left * aside + np.minimum(lengths, 0), forward * aside + left * ahead
        return Pose.at((*self.start[:2], 0), self.start[2]) @ planar(np.c_[x, y, turn]) @ self.tip


def planar(places: Floats) -> Pose:
    """(n,) from x, y and a turn about the vertical, (n, 3)."""
    cos, sin, zero = np.cos(places[:, 2]), np.sin(places[:, 2]), np.zeros(len(places))
    return Pose(
        places * (1, 1, 0), np.array([[cos, -sin, zero], [sin, cos, zero], [zero, zero, zero + 1]]).transpose(2, 0, 1)
    )


def turn_between(first: Floats, second: Floats) -> Floats:
    """(...) about the vertical, from rotations (..., 3, 3) to others, rad."""
    change = second @ first.mT
    return np.arctan2(change[..., 1, 0] - change[..., 0, 1], change[..., 0, 0] + change[..., 1, 1])


def most_tilt(body: Body, pose: Pose) -> float:
    """By which an object that rests at `pose` may rock as it is pushed, rad: well short of where it would topple."""
    corners = pose.apply(body.shape.outline.vertices) - pose.apply(body.centre)
    narrowest = -ConvexHull(corners[:, :2]).equations[:, 2].max()
    return float(np.clip(0.2 * np.arctan2(narrowest, -corners[:, 2].min()), 0.04, 0.15))


class Pusher:
    """One tool and one object, on a floor without end."""

    def __init__(self, body: Body, arm: Arm, tool: Tool, may_open: bool) -> None:
        self._body, self._tool, self._may_open = body, tool, may_open and tool.has_fingers
        spec = new_spec(TIMESTEP, mujoco.mjtIntegrator.mjINT_IMPLICITFAST, 0.01)
        spec.default.geom.solref, spec.default.geom.contype = (2 * TIMESTEP, 1), 0
        add_table(spec, ())
        add_object(spec, "object", body, float(np.mean(body.mass)), 1.0, loose=True, contype=1)
        # It turns about a point of the floor, or slides. Its joints are so heavy that they keep their speed.
        carrier = spec.worldbody.add_body(name="carrier", mass=1e-3, inertia=(1e-6,) * 3, explicitinertial=True)
        for axis, kind in zip(np.eye(3)[[0, 1, 2, 0, 1, 2, 1]], "ssrsssr", strict=True):
            carrier = carrier.add_body(mass=1e-3, inertia=(1e-6,) * 3, explicitinertial=True)
            carrier.add_joint(type=SLIDE if kind == "s" else mujoco.mjtJoint.mjJNT_HINGE, axis=axis, armature=ARMATURE)
        tip = carrier.add_frame(quat=pointing((0, 0, 0), (0, 0, -1), (0, 1, 0)).wxyz)
        for part in add_fingers(tip, "tool", tool) if tool.has_fingers else [add_pad(tip, "tool", tool)]:
            for joint in part.joints:
                joint.armature = ARMATURE
        to_tip = (arm.chain.flange @ tool.tip).inverse()
        for shell in hull.tool_body(arm, tool):
            ends = to_tip.apply(np.array([shell.start, shell.end])).ravel()
            tip.add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, fromto=ends, size=(shell.radius, 0, 0), mass=1e-3)
        self._model = spec.compile()
        self._model.stat.meaninertia = np.mean(body.mass)  # which scales the solver's tolerance
        self._data = mujoco.MjData(self._model)

    def strokes(self, pose: Pose, goal: Floats, tolerance: tuple[float, float]) -> Work[list[Stroke]]:
        """The best few for an object that rests at `pose`.

        Args:
            goal: (3,) x, y, and the turn from `pose`: NaN if any will do.
            tolerance: m and rad, within which no more strokes are needed.
        """
        found, friction = [], self._body.friction
        for stroke, length in self._candidates(pose, goal):
            track = yield from self._rolled_out(stroke, length, pose, float(np.mean(friction)), 0.0)
            if len(track) > 1:
                found.append(stroke._replace(track=track, costs=_costs(track, goal, tolerance)))
        finalists = []
        for stroke in sorted(found, key=lambda each: each.costs.min())[:FINALISTS]:
            # What holds only for one friction, or only to the millimetre, is worth less.
            costs = stroke.costs[: stroke.costs.argmin() + 1].copy()
            for each, aside in zip(friction, (0.003, -0.003), strict=True):
                track = yield from self._rolled_out(stroke, SAMPLE * len(costs), pose, each, aside)
                costs += np.r_[_costs(track, goal, tolerance), np.full(len(costs), np.inf)][: len(costs)]
            finalists.append(stroke._replace(costs=costs / 3))
        return sorted(finalists, key=lambda each: each.costs.min())

    def _candidates(self, pose: Pose, goal: Floats) -> list[tuple[Stroke, float]]:
        """Each with its length. The object is taken to stick to the tool, and physics says whether it does."""
        tool, points, centre = self._tool, pose.apply(self._body.shape.dense[0]), pose.apply(self._body.centre)[:2]
        floor, offset, turn = points[:, 2].min(), goal[:2] - pose.position[:2], float(np.nan_to_num(goal[2]))
        points[:, 2] -= floor
        # A tall object must be pushed low down, so the tool leans away from it.
        tilt = np.radians(35 * (points[:, 2].max() > 0.04) if tool.has_fingers else 24 * (points[:, 2].max() > 0.11))
        corners = hull.tip_corners(tool, False)[:4]
        half = corners[:, 0].max()
        tip = pointing((0, 0, floor + FROM_FLOOR + half * np.sin(tilt)), (np.sin(tilt), 0, -np.cos(tilt)), (0, 1, 0))

        rim = points[ConvexHull(points[:, :2]).vertices, :2]
        edges = np.roll(rim, -1, axis=0) - rim
        inward = np.arctan2(edges[:, 0], -edges[:, 1])[np.argsort(-np.linalg.norm(edges, axis=1))[:6]]
        headings = list[float]()
        for each in [*inward, *np.arctan2(*offset[::-1]) + np.radians([0, 30, -30, 90, -90, 180, 60, -60, 135, -135])]:
            headings += [each] * all(np.cos(each - other) < 0.99 for other in headings)

        found = []
        for heading in headings:
            axes = Pose.at(yaw=heading).rotation[:2, :2]
            x, y = ((points[:, :2] - centre) @ axes).T
            low = points[:, 2] < tip.position[2] - floor + 0.02
            stroke = tool.fingers.stroke if self._may_open else np.inf
            # Open fingers touch in two places, which keeps an object from turning away.
            for shut, share in product([False] * bool(np.ptp(y[low]) > stroke + 0.015) or [True], (0, 0.5, -0.5)):
                aside = share * max(y[low].max() * (share > 0), -y[low].min() * (share < 0))
                inner, outer = (0, corners[:, 1].max()) if shut else (stroke / 2, stroke / 2 + 0.01)
                touching = low & (abs(y - aside) > inner) & (abs(y - aside) < outer)
                if not touching.any() or (share and share * turn > -0.05):
                    continue
                contact = x[touching].min() - half * np.cos(tilt) - NEARLY
                behind = x[abs(y - aside) < outer + 0.02].min() - half - GAP
                start = np.r_[centre + axes @ (contact, aside), heading]
                found += [
                    (Stroke(start, twist, contact - behind, tip, shut and tool.has_fingers), length)
                    for twist, length in _twists(start, pose.position[:2], offset, turn, bool(share))
                ]
        return found

    def _rolled_out(self, stroke: Stroke, length: float, pose: Pose, friction: float, aside: float) -> Work[Floats]:
        """(n, 3) as `Stroke.track`, up to where the object begins to tip over, or to wedge."""
        model, data, (forward, left, rate) = self._model, self._data, stroke.twist
        mujoco.mj_resetData(model, data)
        model.geom_friction[:, 0], floor = friction, self._body.shape.lowest(pose)
        axes, arm = (
            Pose.at(yaw=stroke.start[2]).rotation[:2, :2],
            np.array([left, -forward]) / rate if rate else np.zeros(2),
        )
        tilt, height = np.arcsin(stroke.tip.rotation[0, 2]), stroke.tip.position[2] - floor
        data.qpos[:7] = *pose.position - (0, 0, floor + 1e-4), *pose.wxyz
        data.qpos[7:14] = *stroke.start[:2] + axes @ ((0, aside) - arm), stroke.start[2], *arm, height, -tilt
        data.qvel[6:9] = SPEED * np.r_[axes @ (forward, left) * (not rate), rate]
        if self._tool.has_fingers:
            place_fingers(model, data.qpos, "tool", self._tool, self._tool.fingers.stroke * (not stroke.shut))
        states, most = [data.qpos[:7].copy()], WEDGED * (1 + friction * model.body_mass[1] * -GRAVITY[2])
        force, up, steady = 0.0, pose.rotation[2], np.cos(most_tilt(self._body, pose))
        for sample in range(int((length + TOO_LONG) / SAMPLE)):
            mujoco.mj_step(model, data, round(SAMPLE / SPEED / TIMESTEP))
            force += 0.4 * (np.linalg.norm(data.qfrc_constraint[9:12]) - force)
            if force > most or data.xmat[1, 6:] @ up < steady:
                break
            states.append(data.qpos[:7].copy())
            if sample % 6 == 5:
                yield
        if not np.isfinite(states).all():
            return np.zeros((0, 3))
        poses = Pose.from_wxyz(*np.hsplit(np.array(states), [3]))
        return np.c_[poses.position[:, :2], np.unwrap(turn_between(pose.rotation, poses.rotation))]


def _twists(start: Floats, place: Floats, offset: Floats, turn: float, off_centre: bool) -> list[tuple[Floats, float]]:
    """Motions of a tool at `start`, with their lengths: to the goal in one, straight toward it, and round on the spot."""
    axes = Pose.at(yaw=start[2]).rotation[:2, :2]
    moves = [(np.r_[max(offset @ axes[:, 0], 0.06 * off_centre), 0], 0.0)]
    for each in {0.0, turn * (abs(turn) > 0.03)} if not off_centre else [turn]:
        chord = (place + offset + Pose.at(yaw=each).rotation[:2, :2] @ (start[:2] - place) - start[:2]) @ axes
        moves.append((Pose.at(yaw=-each / 2).rotation[:2, :2] @ chord / np.sinc(each / 2 / np.pi), each))
    if abs(turn) > 0.15 and not off_centre:
        moves += [(np.r_[radius * abs(turn), 0], turn) for radius in TURNING_RADII]
    lengths = [float(np.linalg.norm(way)) for way, _ in moves]
    return [
        (np.r_[way, angle] / length, min(length, LONGEST))
        for (way, angle), length in zip(moves, lengths, strict=True)
        if length > 0.004 and way[0] > np.cos(SIDEWAYS) * length and abs(angle) < 30 * length
    ]


def _costs(track: Floats, goal: Floats, tolerance: tuple[float, float]) -> Floats:
    away, turn = (
        np.linalg.norm(track[:, :2] - goal[:2], axis=1),
        abs(np.nan_to_num((track[:, 2] - goal[2] + np.pi) % (2 * np.pi) - np.pi)),
    )
    outside = np.maximum(away / tolerance[0], turn / tolerance[1])
    return away + LEVER * turn + ANOTHER * (2 * outside - 1).clip(0, 1) + EFFORT * SAMPLE * np.arange(len(track))
