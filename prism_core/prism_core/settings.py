"""The one settings schema, for the CLI and the nodes alike. docs/settings.md describes each key."""

from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from prism_core.pose import Pose
from prism_core.schema import Count, Length, Number, Positive, Section, Vector, merge, unknown
from prism_core.spline import MAX_LATENCY_PERIODS
from prism_core.ur5e import JOINT_RANGE, MAX_VELOCITY

PAPER_PLANNER = {"optimizer": "mppi", "samples": 200}

T = TypeVar("T")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _one_a_joint(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(values) not in (1, 6, 12):
        raise ValueError(f"expected one value, 6 (for each arm) or 12, received {len(values)}")
    return values


def _as_range(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (f"-{value}", value)


PerJoint = Annotated[tuple[T, ...], BeforeValidator(_as_list), AfterValidator(_one_a_joint)]
AngleRange = Annotated[tuple[Number, Number], BeforeValidator(_as_range)]
# Beyond these the projection's single-precision rows lose the margin that they rely on.
Rate = Annotated[Number, Field(ge=0.01, le=1e4)]


class Placement(Section):
    """A pose: a position, turned by `yaw_deg` about the vertical or by the quaternion `wxyz`."""

    xyz: Vector
    yaw_deg: Number | None = None
    wxyz: tuple[Number, Number, Number, Number] | None = None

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


class Base(Section):
    xyz: Vector
    yaw_deg: Number


class Arm(Section):
    base: Base
    home: tuple[Number, Number, Number, Number, Number, Number] | None = None
    address: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9.-]*$", max_length=253)] | None = None
    namespace: Annotated[str, Field(pattern=r"^(/[A-Za-z_][A-Za-z0-9_]*)+$")] | None = None  # of its ros2_control


class Cell(Section):
    left: Arm
    right: Arm

    @model_validator(mode="before")
    @classmethod
    def _benchmark_bases(cls, given: Any) -> Any:
        bases = {"left": {"xyz": [-0.7, 0, 0], "yaw_deg": 0}, "right": {"xyz": [0.7, 0, 0], "yaw_deg": 180}}
        return merge({side: {"base": base} for side, base in bases.items()}, given)

    @property
    def arms(self) -> tuple[Arm, Arm]:
        return self.left, self.right

    @property
    def bases(self) -> Pose:
        """Both `base_link` frames, stacked."""
        return Pose.stack([Pose.at(arm.base.xyz, np.radians(arm.base.yaw_deg)) for arm in self.arms])


class MotionLimits(Section):
    position: PerJoint[AngleRange] | None = None
    velocity: PerJoint[Annotated[Number, Field(ge=0.01, le=MAX_VELOCITY)]] = (1.0,)
    acceleration: PerJoint[Rate] = (2.0,)
    jerk: PerJoint[Rate] = (4.0,)
    force_n: Positive = 100.0
    tool_speed: Annotated[Number, Field(ge=0.02, le=10)] = 1.0

    @field_validator("position")
    @classmethod
    def _room_to_move(cls, ranges: Any) -> Any:
        for (lower, upper), stop in zip(np.resize(ranges or [-1, 1], (12, 2)), np.tile(JOINT_RANGE, 2), strict=True):
            if max(lower, -stop) >= min(upper, stop):
                raise ValueError(f"[{lower}, {upper}] leaves the joint no room: expected [lower, upper] in radians")
        return ranges


class StopLimits(Section):
    acceleration: PerJoint[Rate] = (5.0,)
    jerk: PerJoint[Rate] = (100.0,)


class BridgeSettings(Section):
    timeout_s: Annotated[Number, Field(ge=0.02, le=1)] = 0.1


class MppiSettings(Section):
    noise: Positive = 0.06
    noise_floor: Positive = 0.035
    temperature: Positive = 0.1
    step_size: Annotated[Number, Field(gt=0, le=1)] = 0.6


class GaussNewtonSettings(Section):
    noise: Positive = 0.002
    wide_noise: Positive = 0.15


class PlannerSettings(Section):
    backend: Literal["auto", "cpu", "mjx-warp", "mjx-jax"] = "auto"
    optimizer: Literal["gauss-newton", "mppi"] = "gauss-newton"
    sampler: Literal["projection"] = "projection"
    samples: Annotated[Count, Field(ge=16)] = 48
    iterations: Annotated[Count, Field(ge=1, le=100)] = 1
    latency_periods: Annotated[Count, Field(ge=1, le=MAX_LATENCY_PERIODS)] = 1
    threads: Annotated[Count, Field(ge=1, le=1024)] | None = None
    guidance: bool = True
    mppi: MppiSettings = MppiSettings()
    gauss_newton: GaussNewtonSettings = GaussNewtonSettings()


class Obstacle(Placement):
    """A box of full extents `size`, a sphere, or a capsule whose straight part is `length` long, along its z."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$", max_length=64)]
    shape: Literal["box", "sphere", "capsule"]
    size: tuple[Length, Length, Length] | None = None
    radius: Length | None = None
    length: Length | None = None
    tracked: bool = False
    velocity: Vector | None = None

    @model_validator(mode="after")
    def _dimensions_fit_shape(self) -> Self:
        needed = {"box": ["size"], "sphere": ["radius"], "capsule": ["radius", "length"]}[self.shape]
        given = [key for key in ("size", "radius", "length") if getattr(self, key) is not None]
        if given != needed:
            raise ValueError(
                f"a {self.shape} takes {' and '.join(needed)}, received {' and '.join(given) or 'neither'}"
            )
        return self


class PoseSource(Section):
    topic: Annotated[str, Field(pattern=r"^(/?[A-Za-z_][A-Za-z0-9_]*)(/[A-Za-z_][A-Za-z0-9_]*)*$")] | None = None
    max_age_s: Positive = 0.15


Weight = Annotated[Number, Field(ge=0, le=1e6)]


class Settings(Section):
    preset: Literal["default", "paper"] = "default"
    conditions: Literal["nominal", "rough"] = "nominal"
    seed: Annotated[Count, Field(ge=0, lt=2**32)] = 0
    cell: Cell = Cell.model_validate({})
    limits: MotionLimits = MotionLimits()
    stop_limits: StopLimits = StopLimits()
    bridge: BridgeSettings = BridgeSettings()
    planner: PlannerSettings = PlannerSettings()
    task: dict[str, Any] = Field(default_factory=dict)  # each task checks these against its own typed parameters
    obstacles: Annotated[tuple[Obstacle, ...], Field(max_length=64)] | None = None
    objects: dict[str, PoseSource | None] = Field(default_factory=dict)
    weights: dict[str, dict[str, Weight] | None] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _preset_defaults(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("preset") == "paper":
            return merge({"planner": PAPER_PLANNER}, given)
        return given

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        names = ["payload", *(obstacle.name for obstacle in self.obstacles or ())]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two objects are named '{name}': rename the obstacle")
        for name in self.objects:
            if name not in names:
                raise ValueError(f"in objects, {unknown('object', name, names)}")
        return self

    def pose_source(self, name: str) -> PoseSource:
        return self.objects.get(name) or PoseSource()

    def tracks(self, obstacle: Obstacle) -> bool:
        """Whether the obstacle's pose comes from observations rather than from the settings."""
        return obstacle.tracked or obstacle.velocity is not None or obstacle.name in self.objects

    def with_seed(self, seed: int) -> Self:
        return self.model_copy(update={"seed": seed})
