"""Regulates the force between two grippers, by moving the frames in which they should hold the object.

Geometry alone cannot set that force: their fingers lock, and a millimetre of error in a base is tens of newtons. A
wrong reading would drive the regulator the wrong way just as hard, so it is checked against what giving way achieves.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from prism_core.equipment import RESTING
from prism_core.failures import BAD_SENSOR
from prism_core.pose import Array, Floats, Pose, rotate
from prism_core.robot.tools import GRAVITY, GripperStatus
from prism_planner.estimate.wrench import Doubt, Wrists, disagreement, sensors
from prism_planner.scene.objects import SIZE_TOLERANCE
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import Load, State

GAIN = 0.3  # a cycle
# N/m between two grippers on one object, across the tools and along them. The regulator bears arms twice as stiff.
STIFFNESS, AXIAL_STIFFNESS = 40e3, 200e3
DEADBAND, QUICKEST = 0.0001, 0.0003  # m, and m a cycle
# Misplaced bases make the hold drift while the object turns. The arms take about LEAD cycles to follow.
DRIFT_GAIN, LEAD = 0.15, 6
TURNING, MOST_DRIFT = 0.006, 0.007  # rad a cycle from which it is learnt, and m/rad
ONE_SIDED = 1.4  # of the grip force across a gripper, above which only one of its fingers may be touching
TRIAL, TRIAL_SECONDS = 0.0007, 1.0  # m by which they give way on the word of the sensors alone, and for how long
SPARE_SHARE, SEATING = 0.7, 0.003  # of the way that is left, and m at most: the arms must come to its end slowly
FOLLOWED = 0.0003  # m by which fingers must close to show that it was the right way
PLAY = 0.0015  # m of opening that says nothing
RISE, WINDOW = 9.0, 16  # N by which the force may rise while they give way, and over how many cycles
STRAIN = 30.0  # N more for each radian that the object turns
IMBALANCE = 14.0  # N


class _Moment(NamedTuple):
    force: float
    usual: float
    openings: Floats
    pose: Pose
    given: Floats


class Grippers:
    """Two grippers keep the relative pose in which they took hold, and give way to any force between them.

    Attributes:
        fault: Why the readings cannot be believed. From then on, the hold follows the drift that it has learnt.
    """

    surface, closing = 0.0, False  # as for `Palms`
    load: Load | None = None

    def __init__(self, scene: Scene, name: str, wrists: Wrists) -> None:
        self._body, self._force = scene.objects[name], min(tool.force for tool in scene.tools.each)
        self._wrists, self._doubt = wrists, Doubt(cycles=3)
        self._hold: Pose | None = None
        self._recent: deque[_Moment] = deque(maxlen=WINDOW)
        self._given: Floats = np.zeros(3)
        self._drift: Floats = np.zeros(3)
        self.fault: str | None = None

    def hold(self, now: State, grasps: Pose) -> Pose:
        """The object's frame in each tool's, (arms,)."""
        if self._hold is None:
            return now.in_hand
        return _parted(now, self._hold, LEAD * self._turned * self._drift)

    def update(self, now: State, grasps: Pose, within: Array) -> Array:
        """(arms,) whether each gripper holds the object. Only those `within` reach of it can."""
        holding = np.array([gripper.status == GripperStatus.HOLDING for gripper in now.grippers]) & within
        openings = np.array([gripper.opening for gripper in now.grippers])
        if holding.sum() < 2:
            self._hold = None
            return holding
        if self._hold is None:
            self._hold, self._taken = now.in_hand, (now.time, openings)
            self._given, self._drift, self._proven = np.zeros(3), np.zeros(3), False
            self._last = now.tools.pick(0)
            self._recent.clear()
        self._turned, self._last = self._last.angle(held := now.tools.pick(0)), held
        if self.fault or self._wrists.repeated.any():
            self._hold = _parted(now, self._hold, self._turned * self._drift)
            return holding

        force = np.linalg.norm(now.forces, axis=1).mean()
        following = bool(self._recent) and (self._recent[-1].openings - openings).sum() > FOLLOWED
        usual = max(force, self._force * (2 if following else 1.7))  # fingers on the move push with less
        self._recent.append(_Moment(force, usual, openings, now.pose, self._given))
        self._proven |= bool((self._taken[1] - openings).sum() > FOLLOWED or force < self._force)
        complaint = self._unbalanced(now) or self._unfelt(now, openings)
        self.fault = self._doubt(complaint)
        if not self.fault and (worsening := self._worsening(now)):
            self.fault, least = worsening, min(self._recent, key=lambda each: each.force)
            step: Floats = least.given - self._given
            self._drift = np.zeros(3)
        else:
            step = self._turned * self._drift if complaint else self._giving_way(now, self._hold, openings, following)
        self._hold, self._given = _parted(now, self._hold, step), self._given + step
        return holding

    def _giving_way(self, now: State, hold: Pose, openings: Floats, following: bool) -> Floats:
        """(3,) by how much the left tool should move against the right one in this cycle, m."""
        seen, force, axes = (now.tools @ hold).position, now.internal_force, now.tools.rotation
        along = (axes[..., 2] @ force) @ axes[..., 2] / 2
        error = seen[0] - seen[1] + (force - along) / STIFFNESS + along / AXIAL_STIFFNESS
        step = _at_most(GAIN * (error - _at_most(error, DEADBAND)), QUICKEST)
        # With one finger touching, the force says only which way to give. The spare opening says how far.
        seating: Floats = np.zeros(3)
        widths = self._body.thickness if now.choice.widths is None else now.choice.widths
        for across, spare in zip(axes[..., 1], openings - widths, strict=True):
            push = force @ across
            if abs(push) > (0.5 if following else ONE_SIDED) * self._force and spare > PLAY / 2:
                seating += np.sign(push) * across * min(SPARE_SHARE * spare / 2, SEATING)
        if seating.any():
            step = GAIN * (error + seating)
        elif self._turned > TURNING:
            self._drift = _at_most(self._drift + DRIFT_GAIN * (step / self._turned - self._drift), MOST_DRIFT)
        if not self._proven:  # and only across the fingers, where a wrong way shows
            step = _at_most(self._given + (axes[..., 1] @ step) @ axes[..., 1], TRIAL) - self._given
        return step

    def _worsening(self, now: State) -> str | None:
        last = self._recent[-1]

        def unexplained(then: _Moment) -> bool:
            strain = STRAIN * then.pose.angle(last.pose)
            gave_way = (last.given - then.given) @ now.internal_force > TRIAL / 2 * last.force
            return bool(gave_way) and last.force > then.usual + RISE + strain

        if any(map(unexplained, self._recent)) or (not self._proven and now.time > self._taken[0] + TRIAL_SECONDS):
            return (
                f"{BAD_SENSOR}: giving way to what each wrist's force sensor reads does not ease its "
                f"{last.force:.0f} N: are their signs and axes the flanges'?"
            )
        return None

    def _unbalanced(self, now: State) -> str | None:
        """What one gripper pushes, the other must feel. The table takes up no more than friction lets it."""
        net = now.forces.sum(axis=0) - np.mean(self._body.mass) * GRAVITY
        weight = -GRAVITY[2] * self._body.mass[1]
        allowed = IMBALANCE + weight / 2 + 2 * self._wrists.uncertainty.sum()
        if now.height < RESTING:
            net, allowed = net[:2], allowed + self._body.friction[1] * (weight + abs(now.forces[:, 2]).sum())
        return disagreement(*np.linalg.norm(now.forces, axis=1)) if np.linalg.norm(net) > allowed else None

    def _unfelt(self, now: State, openings: Floats) -> str | None:
        """A gripper that has stalled wider than the object presses on it with one finger, and with all its force."""
        wide = openings > (1 + SIZE_TOLERANCE) * self._body.thickness + PLAY
        unfelt = wide & (np.linalg.norm(now.forces, axis=1) < 0.8 * self._force)
        if not (self._body.thickness and unfelt.any()) or (self._taken[1] - openings).sum() > FOLLOWED:
            return None
        return (
            f"{sensors(unfelt)} feels little, though its fingers stall {1e3 * openings[unfelt][0]:.0f} mm apart on a "
            f"object {1e3 * self._body.thickness:.0f} mm thick: is it wrong, or the size?"
        )


def _parted(now: State, hold: Pose, offset: Floats) -> Pose:
    """The hold that moves the left tool by half of `offset` (3,), and the right one by as much the other way."""
    return hold.shifted(rotate(now.tools.rotation.mT, np.stack([-offset, offset]) / 2))


def _at_most(vector: Floats, length: float) -> Floats:
    return vector * min(1, length / max(float(np.linalg.norm(vector)), 1e-12))
