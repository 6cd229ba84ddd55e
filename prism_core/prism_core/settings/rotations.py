"""The three ways of writing a rotation. A section that stores one of them converts the others as it reads."""

import warnings
from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator
from scipy.spatial.transform import Rotation

from prism_core.pose import Floats, Pose
from prism_core.settings.quantities import Degrees, Number, within
from prism_core.settings.schema import ANGLE_KEYS, Section

QuaternionPart = Annotated[Number, within(-1.02, 1.02)]
Angles = tuple[Degrees, Degrees, Degrees]


class Orientation(Section):
    """`yaw_deg` about z, `rpy_deg` about the fixed x, y and z, or the quaternion `wxyz`. None of them is no turn."""

    yaw_deg: Degrees | None = None
    rpy_deg: Angles | None = None
    wxyz: tuple[QuaternionPart, QuaternionPart, QuaternionPart, QuaternionPart] | None = None

    @model_validator(mode="after")
    def _one_rotation(self) -> Self:
        if len(given := [key for key in Orientation.model_fields if getattr(self, key) is not None]) > 1:
            raise ValueError(f"give {given[0]} or {given[1]}, not both")
        if self.wxyz and abs(np.linalg.norm(self.wxyz) - 1) > 0.02:
            raise ValueError(f"wxyz must have length 1, received {list(self.wxyz)}")
        return self

    @property
    def turned(self) -> bool:
        """Whether it states a rotation."""
        return any(getattr(self, key) is not None for key in Orientation.model_fields)

    @property
    def rotation(self) -> Floats:
        """(3, 3) its matrix."""
        if self.wxyz:
            return Rotation.from_quat(self.wxyz, scalar_first=True).as_matrix()
        if self.rpy_deg:
            return Rotation.from_euler("xyz", self.rpy_deg, degrees=True).as_matrix()
        return Pose.at(yaw=np.radians(self.yaw_deg or 0)).rotation

    @property
    def angles(self) -> tuple[float, ...]:
        """Roll, pitch and yaw, degrees."""
        if not self.wxyz:
            return self.rpy_deg or (0, 0, self.yaw_deg or 0)
        with warnings.catch_warnings(action="ignore"):  # at gimbal lock, any of the equal answers serves
            return tuple(Rotation.from_matrix(self.rotation).as_euler("xyz", degrees=True).round(9).tolist())


def as_rpy(given: Any) -> Any:
    """A section as it was written, with any rotation as `rpy_deg`."""
    if not _states(given, "yaw_deg", "wxyz"):
        return given
    rest, angles = _split(given)
    return rest | {"rpy_deg": angles}


def as_angles(given: Any) -> Any:
    """A section as it was written, with any rotation as `roll_deg`, `pitch_deg` and `yaw_deg`."""
    if not _states(given, "rpy_deg", "wxyz"):
        return given
    rest, angles = _split(given)
    if _states(rest, *ANGLE_KEYS):
        raise ValueError("roll_deg and pitch_deg go with yaw_deg, and not with rpy_deg or wxyz")
    return rest | dict(zip(ANGLE_KEYS, angles, strict=True))


def _states(given: Any, *keys: str) -> bool:
    return isinstance(given, dict) and any(given.get(key) is not None for key in keys)


def _split(given: dict[str, Any]) -> tuple[dict[str, Any], tuple[float, ...]]:
    rest = {key: value for key, value in given.items() if key not in Orientation.model_fields}
    return rest, Orientation.model_validate({key: given.get(key) for key in Orientation.model_fields}).angles
