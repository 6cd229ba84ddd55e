"""How deep two palms press into the object, from their travel and their forces together.

Neither serves alone. The object may be a tenth off its declared size, which is most of a pad's travel, and a sensor
may read anything. So force finds the surface, travel bounds how far beyond it the palms go, and each checks the other.
Depths are each palm's mean, in metres, into the declared outline.
"""

from collections.abc import Callable

import numpy as np

from prism_core.equipment import RESTING
from prism_core.failures import BAD_SENSOR, DROPPED, NO_GRASP
from prism_core.pose import Array, Pose, rotate
from prism_core.robot.tools import GRAVITY, PAD_STIFFNESS, PAD_TRAVEL
from prism_planner.estimate.wrench import Doubt, Wrists, disagreement, sensor, sensors
from prism_planner.scene.objects import SIZE_TOLERANCE
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import Load, State

GAIN = 0.3  # a cycle
USABLE_TRAVEL = PAD_TRAVEL - 0.0025  # beyond its travel a pad is rigid
HARDEST = USABLE_TRAVEL * PAD_STIFFNESS[1]  # N
LEAD = 0.7  # of the usable depth: how far beyond the last place where they felt nothing the palms may aim
USUAL_SIZE_ERROR, BASE_ERROR = 0.03, 0.002
ADAPTATION = 0.003  # by which the surface may seem to move while it is held, as misplaced bases make it
GRIP_MARGIN = 1.15  # on the force at which friction just bears the weight
RELEASED = 2.5  # N
MISMATCH = 11.0  # N between a wrist's reading and what the travel gives
SOFTEST, STIFFEST = 0.55, 1.7  # of the range of stiffness, beyond which a reading is not believed
NUDGE, NUDGE_SECONDS = 0.012, 0.9  # m sideways
SLIPPED, DOUBT_SECONDS = 0.012, 0.3


class Palms:
    """Call `update` once a cycle.

    Attributes:
        closing: Set by the caller, while the palms are meant to press on the object.
        depth: At which they should be.
        surface: The depth at which they just touch, as far as that is known.
        fault: Why the readings cannot be believed. From then on, `depth` rests on travel alone.
    """

    def __init__(self, scene: Scene, name: str, squeeze: Callable[[Load | None], float], wrists: Wrists) -> None:
        """`squeeze` gives the force for what is known of the object's `load`, N."""
        self._squeeze, self._force, self._wrists, body = squeeze, squeeze(None), wrists, scene.objects[name]
        self.load: Load | None = None
        pads, soft = np.mean([not tool.has_fingers for tool in scene.tools.each]), 1 / (body.stiffness or np.inf)
        compliance = np.maximum(scene.compliance(name), 1e-9)
        self._shares, self._nominal = compliance / compliance.mean(), float(1 / compliance.mean())
        self._range = 1 / (pads / PAD_STIFFNESS[0] + 2 * soft), 1 / (pads / PAD_STIFFNESS[1] + soft / 2)
        self._deepest = float(pads * USABLE_TRAVEL + soft * (HARDEST / 2 if pads else HARDEST))
        self._weight, self._friction = -GRAVITY[2] * body.mass[1], body.friction[1]
        self._least = GRIP_MARGIN * -GRAVITY[2] * body.mass[0 if scene.any_objects else 1] / (2 * body.friction[0])
        self.closing, self.depth = False, 0.0
        self.fault: str | None = None
        self._forget()

    def hold(self, now: State, grasps: Pose) -> Pose:
        """The object's frame in each tool's, (arms,), for `grasps` (arms,) on its declared outline."""
        sunk = self.surface + self._shares * (self.depth - self.surface)  # the softer side takes more
        position = grasps.position + sunk[:, None] * grasps.rotation[..., 2]
        if self._nudge:
            position += now.pose.rotation.T @ (self._nudge[1] - now.pose.position + NUDGE * _sideways(now))
        return Pose(position, grasps.rotation).inverse()

    def update(self, now: State, grasps: Pose, within: Array) -> Array:
        """(arms,) whether the palms hold the object. Only those `within` reach of it can."""
        self._force = self._squeeze(self.load)
        half = grasps.pick(0).distance(grasps.pick(1)) / 2
        sunk, margin = half - now.tools.pick(0).distance(now.tools.pick(1)) / 2, SIZE_TOLERANCE * half + BASE_ERROR
        if self._in_hand is None and not self.closing:
            self._forget()
            if within.all() and -margin < sunk < margin + self._deepest:
                self._resume(now, sunk)
        if self._in_hand is not None:
            self._keep(now, sunk)
        elif self.closing and not self.fault and not self._wrists.repeated.any():
            self._close_in(now, sunk, half, margin)
        if self._touch is None and self._free is None:
            self.depth = LEAD * self._deepest - margin - BASE_ERROR
        return np.full(len(within), self._in_hand is not None)

    def _forget(self) -> None:
        self.surface, self._found, self._stiffness, self._doubt = 0.0, 0.0, self._nominal, Doubt(cycles=2)
        self._free: float | None = None  # the deepest at which a palm felt nothing
        self._blind_limit: float | None = None
        self._touch: tuple[float, float] | None = None  # the depth and the force at which both first felt it
        self._nudge: tuple[float, Array] | None = None  # when it began, and where the object was
        self._followed: float | None = None  # when the object was seen to follow a nudge
        self._in_hand: Array | None = None
        self._slack_since: float | None = None

    def _resume(self, now: State, sunk: float) -> None:
        """Palms may hold the object from before this planner's time."""
        pressure, in_the_air = now.pressure, now.height > RESTING
        if pressure.min() > self._force / 2 or (in_the_air and self._wrists.reads_zero().any()):
            pressing = pressure.mean() if pressure.min() > self._force / 2 else self._force
            self.surface = self._found = sunk - pressing / self._stiffness
            self.depth, self._touch, self._in_hand = sunk, (sunk, pressing), _between(now)

    def _close_in(self, now: State, sunk: float, half: float, margin: float) -> None:
        pressure, felt = now.pressure, now.pressure > self._faintest
        complaint = self._inconsistent(now)
        if self._touch is None and felt.all():
            self._touch, self._nudge = (sunk, pressure.mean()), None
            if sunk < -margin - 2 * ADAPTATION:
                self.fault = (
                    f"{BAD_SENSOR}: {sensors(felt)} feels the object {-1e3 * sunk:.0f} mm outside its declared size: "
                    "is one of them wrong, or the size?"
                )
        elif self._touch and not felt.all() and sunk < self._touch[0] + 0.001:  # a bump, as the object turned
            self._touch = None
        if self._touch is None:
            self._search(now, sunk, half, margin, felt)
        else:
            travel, rise = sunk - self._touch[0], pressure.mean() - self._touch[1]
            prior = (self._deepest / 12) ** 2
            slope = (rise * travel + prior * self._nominal) / (travel**2 + prior)
            self._stiffness = np.clip(slope, *self._range)
            self.surface = self._found = self._touch[0] - self._touch[1] / self._stiffness
            slack = 2 + 3 * self._wrists.noise.mean()
            if not SOFTEST * self._range[0] * travel - slack < rise < STIFFEST * self._range[1] * abs(travel) + slack:
                expected = "{:.0f} to {:.0f} N".format(*np.multiply(self._range, travel))
                complaint = complaint or (
                    f"{sensors(felt | True)} rose by {rise:.0f} N over {1e3 * travel:.1f} mm of travel, where "
                    f"{expected} is right: is a gain wrong, or the stiffness of pads or object?"
                )
            elif not complaint and travel > 0:
                # Once friction bears the weight twice over, the rest of the squeeze can come during the lift.
                short = self._deepest / (4 if pressure.min() > 2 * self._least else 10)
                if sunk > self._regulate(sunk, pressure.mean()) - short:
                    self._take_hold(now)
        self.fault = self.fault or self._doubt(complaint)

    def _take_hold(self, now: State) -> None:
        if (most := self._stiffness * self._deepest) < min(self._force, self._least):
            self.fault = (
                f"{NO_GRASP}: the pads are used up at {most:.0f} N, and the object's weight needs {self._least:.0f} N"
            )
        else:
            self._in_hand = _between(now)

    def _search(self, now: State, sunk: float, half: float, margin: float, felt: Array) -> None:
        """Close in a step at a time. Where dead sensors would begin to crush, first see if the object follows."""
        self._free = max(sunk, self._free or -margin - BASE_ERROR)
        self.surface = max(0, self._free)
        faintest = self._faintest.max() / self._range[0]  # the depth at which a working sensor must feel it
        if self._blind_limit is None:
            self._blind_limit = self._deepest - USUAL_SIZE_ERROR * half - BASE_ERROR
        if felt.any() and not self._followed:  # what one wrist feels bounds the force on both
            self._nudge, self._blind_limit = None, max(self._blind_limit, sunk + 2 * faintest)
        self.depth = min(self._free + LEAD * self._deepest, self._blind_limit, margin + self._deepest / 2)
        if self._followed:
            if now.time > self._followed + NUDGE_SECONDS:
                self.fault = f"{BAD_SENSOR}: {sensors(~felt)} feels nothing, though the object moves with the palms"
        elif self._nudge is None:
            if sunk > self.depth - self._deepest / 20:
                self._nudge = now.time, now.pose.position
        elif (now.pose.position - self._nudge[1]) @ _sideways(now) > NUDGE / 2:
            self._nudge, self._followed, self._blind_limit = None, now.time, sunk + faintest + 0.0005
        elif now.time - self._nudge[0] > NUDGE_SECONDS:
            if sunk > margin + self._deepest / 3:
                self.fault = (
                    f"{BAD_SENSOR}: {sensors(~felt)} feels nothing {1e3 * sunk:.0f} mm inside the object's declared "
                    "size: is it dead, or the size or the pose wrong?"
                )
            # Palms that cannot drag the object press with less than half its weight.
            step = max(LEAD * self._deepest - self._weight / 2 / self._range[0], self._deepest / 4)
            self._nudge, self._blind_limit = None, sunk + step

    @property
    def _faintest(self) -> Array:
        """(arms,) the least force that is no noise, N."""
        return 0.8 + 3 * self._wrists.noise

    def _inconsistent(self, now: State) -> str | None:
        """Friction bounds each force's direction, and by how much the two may differ."""
        pressure, forces = now.pressure, np.linalg.norm(now.forces, axis=1)
        slack = 4 + 3 * self._wrists.noise
        if (askew := forces > np.hypot(1, self._friction) * np.maximum(pressure, 0) + slack).any():
            return (
                f"{sensors(askew)} reads {forces[askew].max():.0f} N that is no push on the palm's face: "
                "are its sign and axes the flange's?"
            )
        if np.ptp(pressure) > self._drag(now) + slack.max() + pressure.mean() / 4:
            return disagreement(*pressure)
        return None

    def _drag(self, now: State) -> float:
        """The most that the table's friction takes up, N. A palm that pushes may also wedge the object down."""
        return self._friction * (self._weight + max(0, now.forces[:, 2].sum()))

    def _keep(self, now: State, sunk: float) -> None:
        pressure, expected = now.pressure, self._stiffness * (sunk - self.surface)
        slipped = np.linalg.norm(_between(now) - self._in_hand) > SLIPPED
        if not now.near.all() or expected < RELEASED or (slipped and pressure.max() < expected / 3):
            return self._forget()
        if self.fault or not self.closing:
            return None
        if pressure.min() > expected / 2:
            self._in_hand = _between(now)
        # One palm bears more than the other where their line is tilted, or the table drags.
        borne = (self._weight * abs(now.tools.rotation[:, 2, 2]) + self._drag(now) * (now.height < RESTING)) / 2
        tolerance = np.minimum(MISMATCH, 0.6 * self._force) + borne + 2 * self._wrists.uncertainty
        slack = self._wrists.reads_zero() & (pressure < expected - MISMATCH / 2)
        if slack.any():
            return self._zeroed_or_dropped(now, slack, expected)
        self._slack_since, wrong = None, abs(pressure - expected) > tolerance
        if wrong.any():
            self.fault = self._doubt(
                f"{sensors(wrong)} reads {pressure[wrong][0]:.0f} N where the palms' travel gives {expected:.0f} N: "
                "is it wrong, or does something press on the tool?"
            )
            return None
        self._doubt(None)
        if not self._wrists.repeated.any():
            surface = self.surface + GAIN * (sunk - pressure.mean() / self._stiffness - self.surface)
            self.surface = np.clip(surface, self._found - ADAPTATION, self._found + ADAPTATION)
            self._regulate(self.surface, 0)
        return None

    def _zeroed_or_dropped(self, now: State, slack: Array, expected: float) -> None:
        """The tracker tells: an object that stays between the palms is held, and its force is as their travel says."""
        self._slack_since = self._slack_since or now.time
        if now.objects[now.subject].seen > self._slack_since + DOUBT_SECONDS / 2:
            missing = (now.pressure - expected)[:, None] * now.tools.rotation[..., 2]
            for arm in np.flatnonzero(slack):
                self._wrists.shift_zero(arm, rotate(now.tools.rotation.mT, missing)[arm])
            self._slack_since = None
        elif now.time > self._slack_since + DOUBT_SECONDS + 0.2:
            self.fault = f"{DROPPED}: {sensor(slack.argmax())} has lost the object, and so has its tracker"

    def _regulate(self, sunk: float, pressure: float) -> float:
        """Returns the depth for the wanted force, within what travel alone shows to be neither too little nor much."""
        wanted = sunk + (self._force - pressure) / self._stiffness
        least = self.surface + self._force / self._range[1]
        wanted = min(max(wanted, least), self._found + self._deepest)
        self.depth = min(self.depth + GAIN * (wanted - self.depth), wanted)
        return wanted


def _between(now: State) -> Array:
    """(3,) the object's place from the palms' midpoint, in the left one's axes."""
    return (now.pose.position - now.tools.position.mean(axis=0)) @ now.tools.rotation[0]


def _sideways(now: State) -> Array:
    x, y, _ = now.tools.rotation[0, :, 2]
    return np.array([-y, x, 0]) / max(np.hypot(x, y), 1e-6)
