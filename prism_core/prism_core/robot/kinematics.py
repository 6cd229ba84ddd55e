"""Forward kinematics, on NumPy and JAX arrays alike, with any leading axes."""

from typing import NamedTuple

from prism_core.pose import Array, Pose


class Chain(NamedTuple):
    """One arm, or several stacked along the leading axis.

    Attributes:
        base: (...) in the cell's frame.
        origins: (..., joints) each link's frame in its parent's, at angle zero.
        flange: (...) in the last link's frame.
    """

    base: Pose
    origins: Pose
    flange: Pose

    def frames(self, angles: Array) -> list[Pose]:
        """Each link's frame in turn, in the cell's, for joint angles (..., joints) in rad. Joints turn about z."""
        xp = angles.__array_namespace__()
        cos, sin = xp.cos(angles)[..., None], xp.sin(angles)[..., None]
        x, y, z = (self.origins.rotation[..., axis] for axis in range(3))
        turned = Pose(self.origins.position, xp.stack([cos * x + sin * y, cos * y - sin * x, z + 0 * cos], axis=-1))
        frames = [self.base]
        for joint in range(angles.shape[-1]):
            frames.append(frames[-1] @ turned.pick(joint))
        return frames[1:]

    def forward(self, angles: Array) -> Pose:
        """The flange's pose (...), for joint angles (..., joints)."""
        return self.frames(angles)[-1] @ self.flange
