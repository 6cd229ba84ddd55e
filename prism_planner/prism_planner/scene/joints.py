"""How a drawer or a lid moves on the body that it belongs to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from prism_core.pose import Floats, Pose, rotate, rotation_error
from prism_core.robot.tools import GRAVITY
from prism_core.settings.shapes import JointContent


class Joint(NamedTuple):
    """A hinge or a slide. Its positions are in radians or metres.

    Attributes:
        name: `OBJECT/JOINT`.
        origin: The moving body's frame in its `parent`'s, as the file leaves it.
        start: Its position in simulation, and where nothing tracks it.
    """

    name: str
    parent: str
    origin: Pose
    content: JointContent
    start: float

    @property
    def turns(self) -> bool:
        """Whether it is a hinge."""
        return self.content.kind == "hinge"

    @property
    def range(self) -> tuple[float, float]:
        """Between its stops."""
        return self.content.range or (-np.inf, np.inf)

    @property
    def tolerance(self) -> float:
        """Within which it is at a position."""
        return 0.03 if self.turns else 0.005

    def pose(self, position: ArrayLike) -> Pose:
        """(...) the body in its parent's frame, at positions (...)."""
        motion = np.subtract(position, self.content.dynamics.get("ref", 0))[..., None] * self.content.axis
        if not self.turns:
            return self.origin @ Pose(motion, np.broadcast_to(np.eye(3), (*motion.shape, 3)))
        rotation, anchor = Rotation.from_rotvec(motion).as_matrix(), np.array(self.content.anchor)
        return self.origin @ Pose(anchor - rotate(rotation, anchor), rotation)

    def velocity(self, pose: Pose, point: Floats) -> Floats:
        """(3,) of a `point` in the cell that moves with the body at `pose`, for a unit rate."""
        axis = pose.rotation @ self.content.axis
        return np.cross(axis, point - pose.apply(np.array(self.content.anchor))) if self.turns else axis

    def step_toward(self, pose: Pose, seen: Pose, lever: float) -> float:
        """The small motion that best takes the body from `pose` to `seen`. A radian counts as `lever` metres."""
        along = self.velocity(pose, pose.position)
        turning = self.turns * lever * pose.rotation @ self.content.axis
        errors = seen.position - pose.position, lever * rotation_error(seen.rotation, pose.rotation)
        return float((along @ errors[0] + turning @ errors[1]) / (along @ along + turning @ turning))

    def stays(self, position: float, parent: Pose, centre: Floats, mass: float) -> bool:
        """Whether its friction or a stop keeps it there, under its spring and the weight of a `mass` at `centre`."""
        pose, dynamics = parent @ self.pose(position), self.content.dynamics
        load = mass * GRAVITY @ self.velocity(pose, pose.apply(centre))
        load -= dynamics.get("stiffness", 0) * (position - dynamics.get("springref", 0))
        stop = self.range[int(load > 0)]
        return bool(abs(load) <= dynamics.get("frictionloss", 0) + 1e-3 or abs(stop - position) < self.tolerance)
