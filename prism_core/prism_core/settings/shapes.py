"""Poses and shapes as the settings give them."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import model_validator

from prism_core.pose import Pose
from prism_core.settings.quantities import Degrees, Length, Number, Vector, within
from prism_core.settings.schema import Section, matching

QuaternionPart = Annotated[Number, within(-1.02, 1.02)]
Speed = Annotated[Number, within(-5, 5, "m/s")]


class Placement(Section):
    """A pose: a position, turned by `yaw_deg` about the vertical or by the quaternion `wxyz`."""

    xyz: Vector
    yaw_deg: Degrees | None = None
    wxyz: tuple[QuaternionPart, QuaternionPart, QuaternionPart, QuaternionPart] | None = None

    @model_validator(mode="after")
    def _one_rotation(self) -> Self:
        if self.wxyz and self.yaw_deg is not None:
            raise ValueError("give yaw_deg or wxyz, not both")
        if self.wxyz and abs(np.linalg.norm(self.wxyz) - 1) > 0.02:
            raise ValueError(f"wxyz must have length 1, received {list(self.wxyz)}")
        return self

    @property
    def pose(self) -> Pose:
        return Pose.from_wxyz(self.xyz, self.wxyz) if self.wxyz else Pose.at(self.xyz, np.radians(self.yaw_deg or 0))


class Shape(Placement):
    """A box of full extents `size`, a sphere, or a capsule whose straight part is `length` long, along its z."""

    name: Annotated[str, matching(r"[A-Za-z][A-Za-z0-9_]{0,63}", "up to 64 of A-Z, a-z, 0-9 and _, a letter first")]
    shape: Literal["box", "sphere", "capsule"]
    size: tuple[Length, Length, Length] | None = None
    radius: Length | None = None
    length: Length | None = None

    @model_validator(mode="after")
    def _dimensions_fit_shape(self) -> Self:
        needed = {"box": ["size"], "sphere": ["radius"], "capsule": ["radius", "length"]}[self.shape]
        given = [key for key in ("size", "radius", "length") if getattr(self, key) is not None]
        if given != needed:
            raise ValueError(
                f"a {self.shape} takes {' and '.join(needed)}, received {' and '.join(given) or 'neither'}"
            )
        return self


class Obstacle(Shape):
    tracked: bool = False
    velocity: tuple[Speed, Speed, Speed] | None = None
