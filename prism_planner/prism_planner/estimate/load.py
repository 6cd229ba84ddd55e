"""Weighs an object as it is lifted, by how the wrists' readings change."""

import numpy as np

from prism_core.pose import Floats, Pose, rotate
from prism_core.robot.tools import GRAVITY, GripperStatus
from prism_planner.scene.objects import Body
from prism_planner.scene.state import Load, State

CLEAR = 0.003  # m above what it rested on
FEWEST, MOST = 4, 16  # readings: before there is an estimate, and in it
TURNED = 0.2  # rad, beyond which a tool's own weight spoils the comparison with its readings from before
CENTRE_SPREAD = 0.03  # m by which the centre of mass may be off, before it is weighed


class Scales:
    """Of one object. The weight shows its centre of mass across the vertical, but not along it.

    Attributes:
        load: From its last lift.
    """

    def __init__(self, body: Body) -> None:
        self._body = body
        self._unloaded: tuple[Pose, Floats] | None = None
        self._readings: list[Floats] = []
        self.load: Load | None = None

    def update(self, now: State, flanges: Pose, torques: Floats, noise: Floats) -> None:
        """It is the subject `now`. `torques` (arms, 3) are the wrists', N m, and `noise` (arms,) their forces', N."""
        holders = now.holding
        if not holders.any():
            forces, is_open = np.linalg.norm(now.forces, axis=1), [g.status == GripperStatus.OPEN for g in now.grippers]
            if now.near.any() and (is_open & (forces < 1 + 3 * noise))[now.near].all():
                self._unloaded, self._readings = (flanges, torques.copy()), []
            return
        if self._unloaded is None or now.height < CLEAR or len(self._readings) == MOST:
            return
        if max(flanges.pick(arm).angle(self._unloaded[0].pick(arm)) for arm in np.flatnonzero(holders)) > TURNED:
            self._unloaded = None
            return
        # About the declared centre. One tool bears the weight alone, so its noisy sideways force need not count.
        forces, declared = (
            now.forces[holders] * (1 if holders.sum() > 1 else (0, 0, 1)),
            now.pose.apply(self._body.centre),
        )
        torque = rotate(flanges.rotation, torques - self._unloaded[1])[holders].sum(axis=0)
        torque += np.cross(flanges.position[holders] - declared, forces).sum(axis=0)
        self._readings.append(np.r_[-forces[:, 2].sum(), np.cross((0, 0, 1), -torque) @ now.pose.rotation])
        if len(self._readings) >= FEWEST:
            weight, *moment = np.mean(self._readings, axis=0)
            doubt = (0.002 + noise[holders].max() * (0.1 if holders.sum() > 1 else 0.01)) / CENTRE_SPREAD
            offset = np.array(moment) * max(weight, 0) / (weight**2 + doubt**2)
            self.load = Load(max(weight, 0) / -GRAVITY[2], self._body.centre + offset)
