"""Pushes, chosen by physics: each candidate stroke is rolled out in MuJoCo with the object's own shape and mass.

In a stroke the tool keeps its height and its tilt. It comes straight up to the object, and then follows an arc.
"""

from itertools import product
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from prism_core.pose import Floats, Pose
from prism_core.robot.robot import Arm
from prism_core.robot.tools import GRAVITY, PAD_STIFFNESS, Tool
from prism_planner.guide.rrt import Work
from prism_planner.rollout.model import ARMATURE
from prism_planner.scene import hull
from prism_planner.scene.arm_spec import SLIDE, add_fingers, add_pad
from prism_planner.scene.objects import Body
from prism_planner.scene.poses import pointing
from prism_planner.scene.spec import add_object, add_table, new_spec, place_fingers

TIMESTEP, SPEED, SAMPLE = 0.005, 0.0714, 0.005  # s, m/s, and m of the stroke between the poses that are kept
# MuJoCo's friction lifts what slides, in proportion to its speed, and the tool's friction then wedges it. A rollout is
# faster than the stroke that it stands for, so its gravity is greater too.
HEAVIER = 4.0
LONGEST, TOO_LONG = 0.45, 0.02  # m: of a stroke, and by which it is rolled out beyond its end
FROM_FLOOR, GAP, NEARLY = 0.007, 0.025, 0.002  # m: under the tool, and from the object at the start and at the arc's
LEVER = 0.2  # m of pushing that a radian of error takes to mend
ANOTHER, EFFORT = 0.04, 0.05  # m that one more stroke is worth, and the share of a stroke's length that counts
WEDGED = 3.5  # times the force that slides the object
SIDEWAYS = np.radians(50)  # between the way that a tool faces and the way that it goes
USUAL, TURNING_RATES = 0.11, (0, 6, -6, 14, -14)  # m and rad/m, of the strokes that every object is tried with
LEAN, BODY_ROOM = 45, 0.006  # degrees and m: a gripper's body that meets a tall object wedges it against the floor
BULGE = 0.008  # m
STEADY = 0.45  # of the most tilt, in a rollout: a tall object goes over faster than an arm can stop
DOUBT = 0.25
LONG = 8  # samples of a stroke that is no mere nudge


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
    """One tool and one object, on a floor without end. So what a stroke does in one place, it does in any."""

    def __init__(self, body: Body, arm: Arm, tool: Tool, may_open: bool) -> None:
        self._body, self._tool, self._may_open = body, tool, may_open and tool.has_fingers
        spec = new_spec(TIMESTEP, mujoco.mjtIntegrator.mjINT_IMPLICITFAST, 0.01)
        spec.default.geom.solref, spec.default.geom.contype = (2 * TIMESTEP, 1), 0
        spec.option.gravity = HEAVIER * GRAVITY
        add_table(spec, ())
        add_object(spec, "object", body, float(np.mean(body.mass)), 1.0, loose=True, contype=1)
        # It turns about a point of the floor, or slides. Its joints are so heavy that they keep their speed.
        carrier = spec.worldbody.add_body(name="carrier", mass=1e-3, inertia=(1e-6,) * 3, explicitinertial=True)
        for axis, kind in zip(np.eye(3)[[0, 1, 2, 0, 1, 2, 1]], "ssrsssr", strict=True):
            carrier = carrier.add_body(mass=1e-3, inertia=(1e-6,) * 3, explicitinertial=True)
            carrier.add_joint(type=SLIDE if kind == "s" else mujoco.mjtJoint.mjJNT_HINGE, axis=axis, armature=ARMATURE)
        tip = carrier.add_frame(quat=pointing((0, 0, 0), (0, 0, -1), (0, 1, 0)).wxyz)
        if tool.has_fingers:
            for joint in (joint for finger in add_fingers(tip, "tool", tool) for joint in finger.joints):
                joint.armature = ARMATURE
        else:  # its spring lets an object rise that rigid fingers would hold down
            spring = add_pad(tip, "tool", tool, armature=0.1).first_joint()
            spring.stiffness[0], spring.damping[0] = HEAVIER * PAD_STIFFNESS[0], 40
        to_tip = (arm.chain.flange @ tool.tip).inverse()
        for shell in hull.tool_body(arm, tool):
            ends = to_tip.apply(np.array([shell.start, shell.end])).ravel()
            tip.add_geom(
                type=mujoco.mjtGeom.mjGEOM_CAPSULE,
                fromto=ends,
                size=(shell.radius + BODY_ROOM, 0, 0),
                mass=1e-3,
                group=1,
            )
        self._model = spec.compile()
        self._is_body = self._model.geom_group == 1
        self._model.stat.meaninertia = np.mean(body.mass)  # which scales the solver's tolerance
        self._repertoire: dict[int, tuple[Pose, list[Stroke]]] = {}  # by the face that is down
        self._data = mujoco.MjData(self._model)

    def strokes(self, pose: Pose, goal: Floats, tolerance: tuple[float, float], count: int) -> Work[list[Stroke]]:
        """The best `count`, and half as many long ones, for an object that rests at `pose`.

        Args:
            goal: (3,) x, y, and the turn from `pose`: NaN if any will do.
            tolerance: m and rad, within which no more strokes are needed.
        """
        friction, here = self._body.friction, Pose(pose.position * (1, 1, 0), np.eye(3))
        if (face := self._body.face_under(pose.rotation)) not in self._repertoire:
            self._repertoire[face] = pose, (yield from self._tracked(self._candidates(pose, None), pose))
        first, known = self._repertoire[face]
        here = here @ Pose.at(yaw=float(turn_between(first.rotation, pose.rotation)))
        onward = np.vstack([np.zeros((1, 3)), *(each.track[2::2] - np.r_[first.position[:2], 0] for each in known)])
        found = [
            _moved(each, here @ Pose.at(-first.position * (1, 1, 0)), pose.position[2] - first.position[2])
            for each in known
        ]
        found += yield from self._tracked(self._candidates(pose, goal), pose)

        def costs(track: Floats) -> Floats:
            return _costs(track, goal, tolerance, onward @ here.rotation.T)

        for number, stroke in enumerate(found):
            found[number] = stroke._replace(costs=costs(stroke.track))
            if number % 4 == 0:
                yield
        finalists = []
        ranked = sorted(found, key=lambda each: each.costs[1:].min())
        # Where only nudges gain, it takes a longer stroke to get anywhere.
        longer = sorted((each for each in found if len(each.costs) > LONG), key=lambda each: each.costs[LONG:].min())
        for stroke, least in [*product(ranked[:count], [1]), *product(longer[: count // 2], [LONG])]:
            # What holds only for one friction, or only to the millimetre, is worth less.
            summed = stroke.costs[: stroke.costs[least:].argmin() + least + 1].copy()
            for each, aside in zip(friction, (0.002, -0.002), strict=True):
                track = yield from self._rolled_out(stroke, SAMPLE * len(summed) - TOO_LONG, pose, each, aside)
                summed += np.r_[costs(track), np.full(len(summed), summed[0] + ANOTHER)][: len(summed)]
            finalists.append(stroke._replace(costs=summed / 3))
        return sorted(finalists, key=lambda each: each.costs[1:].min())

    def _tracked(self, candidates: list[tuple[Stroke, float]], pose: Pose) -> Work[list[Stroke]]:
        found = []
        for stroke, length in candidates:
            if (
                len(
                    track := (yield from self._rolled_out(stroke, length, pose, float(np.mean(self._body.friction)), 0))
                )
                > 1
            ):
                found.append(stroke._replace(track=track))
        return found

    def _candidates(self, pose: Pose, goal: Floats | None) -> list[tuple[Stroke, float]]:
        """With their lengths: those that end at a `goal` if the object sticks to the tool, or else of all kinds."""
        tool, points, centre = self._tool, pose.apply(self._body.shape.dense[0][::2]), pose.apply(self._body.centre)[:2]
        floor, offset = points[:, 2].min(), np.ones(2) if goal is None else goal[:2] - pose.position[:2]
        points[:, 2] -= floor
        # A tall object must be pushed low down, so the tool leans away from it.
        tilt = np.radians(LEAN * (points[:, 2].max() > 0.04) if tool.has_fingers else 11 * (points[:, 2].max() > 0.11))
        corners = hull.tip_corners(tool, False)[:4]
        tippy = tool.has_fingers and tool.fingers.arc and most_tilt(self._body, pose) < 0.1  # open, they touch higher
        half = corners[:, 0].max()
        tip = pointing((0, 0, floor + FROM_FLOOR + half * np.sin(tilt)), (np.sin(tilt), 0, -np.cos(tilt)), (0, 1, 0))

        rim = points[ConvexHull(points[:, :2]).vertices, :2]
        edges = np.roll(rim, -1, axis=0) - rim
        inward = np.arctan2(edges[:, 0], -edges[:, 1])[np.argsort(-np.linalg.norm(edges, axis=1))[:6]]
        others = (
            np.arange(8) * np.pi / 4 + inward[0]
            if goal is None
            else np.arctan2(*offset[::-1]) + np.radians([0, 30, -30])
        )
        headings = list[float]()
        for each in [*inward, *others]:
            headings += [each] * all(np.cos(each - other) < (0.95 if goal is None else 0.995) for other in headings)

        found = []
        for heading, share in product(headings, (0, 0.6, -0.6) if goal is None else [0]):
            axes = Pose.at(yaw=heading).rotation[:2, :2]
            x, y = ((points[:, :2] - centre) @ axes).T
            low = points[:, 2] < tip.position[2] - floor + 0.02
            # Open fingers touch in two places, which keeps an object from turning away.
            shut = tippy or not (self._may_open and np.ptp(y[low]) > tool.fingers.stroke + 0.015)
            # Not if it would bulge between them as far as the gripper's body.
            beside = low & (abs(abs(y) - tool.fingers.stroke / 2 - 0.005) < 0.005) if not shut else low
            shut = (
                shut or not beside.any() or x[beside].min() - x[abs(y) < tool.fingers.stroke / 2].min(initial=1) > BULGE
            )
            inner, outer = (
                (-1, corners[:, 1].max()) if shut else (tool.fingers.stroke / 2, tool.fingers.stroke / 2 + 0.01)
            )
            aside = share * max(y[low].max() * (share > 0), -y[low].min() * (share < 0))
            aside += np.sign(share) * outer * (not tool.has_fingers)  # with a corner of the pad
            if not (touching := low & (abs(y - aside) > inner) & (abs(y - aside) < outer)).any():
                continue
            contact = x[touching].min() - half * np.cos(tilt) - NEARLY
            behind = x[abs(y - aside) < outer + 0.02].min() - half - GAP
            start = np.r_[centre + axes @ (contact, aside), heading]
            if goal is None:
                twists = [(np.array([1, 0, rate]), USUAL) for rate in (TURNING_RATES if not share else [0])]
            else:
                twists = _twists(start, pose.position[:2], offset, float(np.nan_to_num(goal[2])))
            found += [
                (Stroke(start, twist, contact - behind, tip, shut and tool.has_fingers), length)
                for twist, length in twists
            ]
        return found

    def _rolled_out(self, stroke: Stroke, length: float, pose: Pose, friction: float, aside: float) -> Work[Floats]:
        """(n, 3) as `Stroke.track`, until the object begins to tip over, to wedge, or to touch the tool's body."""
        model, data, (forward, left, rate) = self._model, self._data, stroke.twist
        mujoco.mj_resetData(model, data)
        model.geom_friction[:, 0], floor = friction, self._body.shape.lowest(pose)
        axes, arm = (
            Pose.at(yaw=stroke.start[2]).rotation[:2, :2],
            np.array([left, -forward]) / rate if rate else np.zeros(2),
        )
        tilt, height = np.arcsin(stroke.tip.rotation[0, 2]), stroke.tip.position[2] - floor
        data.qpos[:7] = *pose.position - (0, 0, floor + 1e-4), *pose.wxyz
        data.qpos[7:14] = *stroke.start[:2] + axes @ ((0, aside) - arm), stroke.start[2], *arm, height - aside, -tilt
        data.qvel[6:9] = SPEED * np.r_[axes @ (forward, left) * (not rate), rate]
        if self._tool.has_fingers:
            place_fingers(model, data.qpos, "tool", self._tool, self._tool.fingers.stroke * (not stroke.shut))
        states, most = [data.qpos[:7].copy()], WEDGED * HEAVIER * (1 + friction * model.body_mass[1] * -GRAVITY[2])
        force, up, steady = 0.0, pose.rotation[2], np.cos(STEADY * most_tilt(self._body, pose))
        for sample in range(int((length + TOO_LONG) / SAMPLE)):
            mujoco.mj_step(model, data, round(SAMPLE / SPEED / TIMESTEP))
            force += 0.4 * (np.linalg.norm(data.qfrc_constraint[9:12]) - force)
            if force > most or data.xmat[1, 6:] @ up < steady or self._is_body[data.contact.geom].any():
                break
            states.append(data.qpos[:7].copy())
            if sample % 6 == 5:
                yield
        if not np.isfinite(states).all():
            return np.zeros((0, 3))
        poses = Pose.from_wxyz(*np.hsplit(np.array(states), [3]))
        return np.c_[poses.position[:, :2], np.unwrap(turn_between(pose.rotation, poses.rotation))]


def _twists(start: Floats, place: Floats, offset: Floats, turn: float) -> list[tuple[Floats, float]]:
    """Motions of a tool at `start`, with their lengths: as it faces, toward the goal, and to the goal in one."""
    axes = Pose.at(yaw=start[2]).rotation[:2, :2]
    moves = [(np.r_[offset @ axes[:, 0], 0], 0.0)]
    for each in {0.0, turn * (abs(turn) > 0.03)}:
        chord = (place + offset + Pose.at(yaw=each).rotation[:2, :2] @ (start[:2] - place) - start[:2]) @ axes
        moves.append((Pose.at(yaw=-each / 2).rotation[:2, :2] @ chord / np.sinc(each / 2 / np.pi), each))
    lengths = [float(np.linalg.norm(way)) for way, _ in moves]
    return [
        (np.r_[way, angle] / length, min(length, LONGEST))
        for (way, angle), length in zip(moves, lengths, strict=True)
        if length > 0.004 and way[0] > np.cos(SIDEWAYS) * length and abs(angle) < 20 * length
    ]


def _moved(stroke: Stroke, by: Pose, up: float) -> Stroke:
    """The same push on the object where it has been moved `by` a level motion, and raised so many metres."""
    start, track = (by.apply(each * (1, 1, 0)) + each * (0, 0, 1) for each in (stroke.start, stroke.track))
    start[2] += np.arctan2(*by.rotation[1::-1, 0])
    return stroke._replace(start=start, track=track, tip=stroke.tip.shifted((0, 0, up)))


def _costs(track: Floats, goal: Floats, tolerance: tuple[float, float], onward: Floats) -> Floats:
    """(n,) of ending at each place of a track, if any of the motions `onward` (m, 3) may follow. The first is none."""
    cos, sin = np.cos(track[:, 2:]), np.sin(track[:, 2:])
    x, y = (
        track[:, :1] + cos * onward[:, 0] - sin * onward[:, 1],
        track[:, 1:2] + sin * onward[:, 0] + cos * onward[:, 1],
    )
    away = np.hypot(x - goal[0], y - goal[1])
    turn = abs(np.nan_to_num((track[:, 2:] + onward[:, 2] - goal[2] + np.pi) % (2 * np.pi) - np.pi))
    left = away + LEVER * turn + ANOTHER * (2 * np.maximum(away / tolerance[0], turn / tolerance[1]) - 1).clip(0, 1)
    # What a further stroke gains is less sure than what this one does.
    later = (left + (np.arange(len(onward)) > 0) * (ANOTHER / 2 + DOUBT * (left[:, :1] - left))).min(
        axis=1, initial=np.inf
    )
    return np.minimum(left[:, 0], later) + EFFORT * SAMPLE * np.arange(len(track))
