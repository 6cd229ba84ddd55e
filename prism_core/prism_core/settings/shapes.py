"""Poses and shapes as the settings give them."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import model_validator

from prism_core.pose import Pose
from prism_core.settings.quantities import Length, Number, Vector, within
from prism_core.settings.rotations import Orientation
from prism_core.settings.schema import Section, matching

Speed = Annotated[Number, within(-5, 5, "m/s")]


class _Position(Section):
    xyz: Vector


class Placement(Orientation, _Position):  # in this order `xyz` is dumped first, as the keys of stored journals have it
    """A pose: the position `xyz`, and a rotation."""

    @property
    def pose(self) -> Pose:
        """The same as arrays."""
        return Pose(np.array(self.xyz, float), self.rotation)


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
    """If `tracked`, its pose comes from observations. `velocity` (m/s) moves it in simulation, and tracks it."""

    tracked: bool = False
    velocity: tuple[Speed, Speed, Speed] | None = None
