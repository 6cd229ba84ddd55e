"""Contact forces from the wrist sensors, and what can be told of a sensor from its own readings."""

import numpy as np

from prism_core.failures import BAD_SENSOR
from prism_core.pose import Array, Floats, Pose, rotate
from prism_core.robot.robot import SIDES
from prism_core.robot.tools import Tools

MAX_BIAS = 22.0  # N; more than this on a free tool is a contact or a sensor's fault, and must not be zeroed away
# The bias is b + A v, with v the vertical in the flange's frame. These are the variances of A and b, N².
PRIOR, DRIFT, READING = np.diag([25.0, 25, 25, 1e4]), np.diag([0, 0, 0, 0.03]), 1.0
NOISE_MEMORY = 20  # readings
MOVED = 1e-4  # rad
FROZEN = 2  # readings in a row that repeat exactly, while the arm moves
ZERO = 5.0  # N


class Wrists:
    """Takes the tool's weight and the sensor's bias out. A Kalman filter learns the bias while a tool touches nothing.

    Attributes:
        noise: (arms,) each sensor's standard deviation on an axis, N.
        uncertainty: (arms,) the same of its bias, as the tool is turned now.
        repeated: (arms,) whether the last reading was the one before it again, and so says nothing new.
    """

    def __init__(self, tools: Tools) -> None:
        arms = len(tools.each)
        self._tools, self._gains, self._errors = tools, np.zeros((arms, 4, 3)), np.zeros((arms, 3))
        self._raw: Floats = np.full((arms, 1), np.nan)
        self._angles: Floats = np.zeros((arms, 1))
        self._measured: Floats = np.zeros((arms, 3))
        self._repeats, self._noise_readings, self._offset = np.zeros(arms, int), np.zeros(arms), np.zeros(arms)
        self.noise, self.uncertainty, self.repeated = np.zeros(arms), np.zeros(arms), np.zeros(arms, bool)
        self._covariance, self._unzeroed = np.stack([PRIOR] * arms), np.ones(arms, bool)

    def zero_again(self) -> None:
        """Let the next readings of a free tool replace the bias: the sensor may have drifted, or been zeroed itself."""
        self._unzeroed[:] = True

    def forces(self, angles: Floats, flanges: Pose, wrenches: Floats, free: Array) -> Floats:
        """(arms, 3) N in the cell's frame, from raw `wrenches` and `angles` by arm. `free` tools touch nothing."""
        self.repeated = (wrenches == self._raw).all(axis=1)
        self._repeats = self.repeated * (self._repeats + (abs(angles - self._angles).max(axis=1) > MOVED))
        self._raw, self._angles = wrenches.copy(), angles.copy()
        self._measured = self._tools.contact_force(flanges, wrenches[:, :3])
        forces = np.empty_like(self._measured)
        for arm in range(len(self._tools.each)):
            forces[arm] = self._less_bias(arm, np.append(flanges.rotation[arm, 2], 1), free[arm])
        return rotate(flanges.rotation, forces)

    def reads_zero(self) -> Array:
        """(arms,) whether a sensor reads as just after it was zeroed, with or without the tool's weight."""
        return np.minimum(*(np.linalg.norm(each, axis=1) for each in (self._raw[:, :3], self._measured))) < ZERO

    def shift_zero(self, arm: int | np.integer, newtons: Floats) -> None:
        """From now on read this much more, (3,) in the flange's frame."""
        self._gains[arm, 3] -= newtons

    def fault(self, needed: Array) -> str | None:
        """Names a sensor that was not zeroed, or that has frozen where its tool's force is `needed` (arms,)."""
        for arm in range(len(self._tools.each)):
            if self._offset[arm]:
                return f"{sensor(arm)} reads {self._offset[arm]:.0f} N on a tool that touches nothing: zero it"
            if needed[arm] and self._repeats[arm] >= FROZEN:
                return f"{sensor(arm)} repeats one reading while the arm moves: it is dead or frozen"
        return None

    def _less_bias(self, arm: int, regressor: Floats, free: bool) -> Floats:
        measured, gains, covariance = self._measured[arm], self._gains[arm], self._covariance[arm]
        error = measured - regressor @ gains
        self._offset[arm] = 0
        if free and self._unzeroed[arm]:
            if (least := min(np.linalg.norm(measured), np.linalg.norm(error))) > MAX_BIAS:
                self._offset[arm] = least
                return error
            covariance[:], self._unzeroed[arm] = PRIOR, False
        elif not free or np.linalg.norm(error) > MAX_BIAS:
            self.uncertainty[arm] = min(np.sqrt(regressor @ covariance @ regressor), 5)
            return error
        elif not self.repeated[arm]:
            self._noise_readings[arm] = count = min(self._noise_readings[arm] + 1, NOISE_MEMORY)
            variance = ((error - self._errors[arm]) ** 2).mean() / 2
            self.noise[arm] = np.sqrt(self.noise[arm] ** 2 + (variance - self.noise[arm] ** 2) / count)
        covariance += DRIFT
        spread = covariance @ regressor
        gain = spread / (regressor @ spread + READING)
        gains += np.outer(gain, error)
        covariance -= np.outer(gain, spread)
        self._errors[arm] = measured - regressor @ gains
        return self._errors[arm]


class Doubt:
    """One odd reading is a bump. Several in a row are a fault."""

    def __init__(self, cycles: int) -> None:
        self._cycles, self._count = cycles, 0

    def __call__(self, complaint: str | None) -> str | None:
        """Call once a cycle. Returns the fault, once there is one."""
        self._count = self._count + 1 if complaint else 0
        return f"{BAD_SENSOR}: {complaint}" if self._count >= self._cycles else None


def sensor(arm: int | np.integer) -> str:
    """How a message names a wrist's sensor."""
    return f"the {SIDES[arm]} wrist's force sensor"


def sensors(arms: Array) -> str:
    """The same for one or both of `arms` (arms,)."""
    return "each wrist's force sensor" if arms.all() else sensor(arms.argmax())


def disagreement(left: float, right: float) -> str:
    """The complaint for two forces, N, that should balance."""
    return (
        f"the left wrist's force sensor reads {left:.0f} N and the right wrist's {right:.0f} N, which do not balance: "
        "is one of them wrong, or does something press on the object?"
    )
