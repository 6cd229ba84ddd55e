"""The one settings schema, for the CLI and the nodes alike. docs/settings.md describes each key."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from prism_core.pose import Pose
from prism_core.settings.cameras import Camera, Cloud
from prism_core.settings.cell import Cell
from prism_core.settings.objects import ObjectSettings, StoredAsRpy
from prism_core.settings.quantities import (
    JOINT_ANGLES,
    Count,
    Number,
    Radians,
    Range,
    Share,
    Vector,
    as_typed,
    within,
)
from prism_core.settings.rotations import Angles
from prism_core.settings.schema import KeyProblem, Section, about, merge, unknown, unstated, validate, value_at
from prism_core.settings.shapes import Obstacle as Obstacle
from prism_core.settings.steps import Step
from prism_core.spline import MAX_LATENCY_PERIODS

PAPER_PRESETS = ("paper", "paper-hand-set")
SAMPLES = {"gauss-newton": 48, "shaped": 64, "diagonal": 200}  # by default

OPTIMIZERS, RULE_IN_FILE = ("gauss-newton", "mppi", "cem"), r"(.+\.py):(\w+)"
# gauss-newton probes three directions a joint with most of its samples. With under half probed, it crawls or fails.
LEAST_SAMPLES, LEAST_GAUSS_NEWTON_SAMPLES = 16, 32
MOST_ROLLOUTS = 100_000  # a cycle: 20 times the paper's largest batch
LEAST_RATE = 0.01  # below it, the projection's single-precision rows lose the margin that they rely on
MOST_STEPS, MOST_OBJECTS = 100, 32
FRAME = "cell"
T = TypeVar("T")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_range(value: Any) -> Any:
    """One number stands for ±."""
    if not isinstance(number := as_typed(value), int | float):
        return value
    most = JOINT_ANGLES(number)
    return -most, most


def _one_range_for_all(value: Any) -> Any:
    """Two numbers cannot be one for each joint."""
    values = _as_list(value)
    return [values] if len(values) == 2 and not any(isinstance(each, list | tuple) for each in values) else value


def _diagonal(planner: Any) -> bool:
    """Whether a `planner` section as written means a diagonal covariance: by name, by its numbers, or by a baseline."""
    if not isinstance(planner, dict) or planner.get("optimizer") != "mppi":
        return isinstance(planner, dict) and planner.get("optimizer") == "cem"
    implied = planner.get("mppi") or planner.get("white_noise") or planner.get("sampler", "projection") != "projection"
    return planner.get("covariance", "diagonal" if implied else "shaped") == "diagonal"


PerJoint = Annotated[tuple[T, ...], BeforeValidator(_as_list)]  # Settings checks the count against the robot
AngleRange = Annotated[tuple[Radians, Radians], BeforeValidator(_as_range)]
Noise = Annotated[Number, within(1e-6, 100, "rad/s")]


class _Limits(Section):
    """Results and bags hold the defaults as lists. Such a list is not taken as stated, so it still follows the rest."""

    @model_validator(mode="before")
    @classmethod
    def _defaults_are_not_stated(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        defaults = {key: field.default for key, field in cls.model_fields.items() if isinstance(field.default, tuple)}
        stored = [(key, kind(default)) for key, default in defaults.items() for kind in (list, tuple)]
        return {key: value for key, value in given.items() if (key, value) not in stored}


class MotionLimits(_Limits):
    """A velocity that is left out is capped by each joint's top speed: see `Limits.of`."""

    position: Annotated[PerJoint[AngleRange], BeforeValidator(_one_range_for_all)] | None = None
    velocity: PerJoint[Number] = (1.0,)  # its range goes by the joint
    acceleration: PerJoint[Annotated[Number, within(LEAST_RATE, 25, "rad/s²")]] = (2.0,)
    jerk: PerJoint[Annotated[Number, within(LEAST_RATE, 200, "rad/s³")]] = (4.0,)
    force_n: Annotated[Number, within(5, 1000, "newtons")] = 100.0
    tool_speed: Annotated[Number, within(0.02, 5, "m/s")] = 1.0


class StopLimits(_Limits):
    """A rate that is left out rises with `limits`: see `Limits.for_stopping`."""

    acceleration: PerJoint[Annotated[Number, within(LEAST_RATE, 40, "rad/s²")]] = (5.0,)  # speedJ takes no more
    jerk: PerJoint[Annotated[Number, within(LEAST_RATE, 2000, "rad/s³")]] = (100.0,)


class BridgeSettings(Section):
    """`timeout_s` is the silence of a link or a process that stops real arms."""

    timeout_s: Annotated[Number, within(0.02, 1, "seconds")] = 0.1


class ShapedSettings(Section):
    """Of `mppi` with the shaped covariance."""

    spread: Annotated[Number, within(1e-4, 10)] = 0.05
    stretch: Annotated[Number, within(0, 10)] = 0.7
    effective_share: Share = 0.15


class MppiSettings(Section):
    """Of `mppi` with the diagonal covariance. Noise is a standard deviation in rad/s."""

    noise: Noise = 0.06
    noise_floor: Noise = 0.035
    temperature: Annotated[Number, within(1e-6, 1e6)] = 0.1
    step_size: Share = 0.6


class CemSettings(Section):
    """Of the `cem` update rule. Noise is a standard deviation in rad/s."""

    noise: Noise = 0.06
    noise_floor: Noise = 0.035
    elite_share: Share = 0.05
    step_size: Share = 0.6


class LowpassSettings(Section):
    """Of the baseline that smooths samples with a Butterworth filter."""

    cutoff_hz: Annotated[Number, within(0.1, 9, "Hz")] = 1.0


class SavgolSettings(Section):
    """Of the baseline that smooths samples with a Savitzky-Golay filter."""

    window: Annotated[Count, within(5, 19, "points")] = 15


class GaussNewtonSettings(Section):
    """The sizes of the probes and of the wide samples, rad/s."""

    noise: Noise = 0.002
    wide_noise: Noise = 0.15


class PlannerSettings(Section):
    """How plans are searched for."""

    backend: Literal["auto", "cpu", "mjx-warp", "mjx-jax"] = "auto"
    optimizer: str = "gauss-newton"
    covariance: Literal["shaped", "diagonal"] = "shaped"
    sampler: Literal["projection", "raw", "lowpass", "savgol"] = "projection"
    physics: Literal["contact", "always"] = "contact"
    white_noise: bool | None = None
    samples: Annotated[Count, within(LEAST_SAMPLES, MOST_ROLLOUTS)] = SAMPLES["gauss-newton"]
    iterations: Annotated[Count, within(1, 100)] = 1
    latency_periods: Annotated[Count, within(1, MAX_LATENCY_PERIODS, "periods of 50 ms")] = 1
    threads: Annotated[Count, within(1, 1024)] | None = None
    guidance: bool = True
    shaped: ShapedSettings = ShapedSettings()
    mppi: MppiSettings = MppiSettings()
    cem: CemSettings = CemSettings()
    lowpass: LowpassSettings = LowpassSettings()
    savgol: SavgolSettings = SavgolSettings()
    gauss_newton: GaussNewtonSettings = GaussNewtonSettings()
    options: dict[str, Annotated[Number, within(-1e12, 1e12)]] = Field(default_factory=dict)  # for a user's rule

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_the_rule(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("optimizer") not in ("mppi", "cem"):
            return given
        covariance = "diagonal" if _diagonal(given) else "shaped"
        return {"covariance": covariance, "samples": SAMPLES[covariance]} | given

    @field_validator("optimizer")
    @classmethod
    def _names_a_rule(cls, name: str) -> str:
        if name not in OPTIMIZERS and not re.fullmatch(RULE_IN_FILE, name):
            raise ValueError(unknown("optimizer", name, [*OPTIMIZERS, "FILE.py:CLASS"]))
        return name

    @model_validator(mode="after")
    def _batch_can_work(self) -> Self:
        if self.samples < self.least_samples:
            raise ValueError(
                f"{self.optimizer} needs planner.samples of {self.least_samples} or more, and does best with 48, "
                f"received {self.samples}"
            )
        if (rollouts := self.samples * self.iterations) > MOST_ROLLOUTS:
            raise ValueError(
                f"planner.samples × planner.iterations is {rollouts:,} rollouts a cycle: "
                f"expected {MOST_ROLLOUTS:,} at most"
            )
        return self

    @model_validator(mode="after")
    def _covariance_can_work(self) -> Self:
        if self.rule_section == "shaped" and (self.white_noise or not self.keeps_limits):
            raise ValueError("white noise and the baseline samplers need planner.covariance: diagonal")
        return self

    @property
    def least_samples(self) -> int:
        """The smallest batch with which the update rule can work."""
        return LEAST_GAUSS_NEWTON_SAMPLES if self.optimizer == "gauss-newton" else LEAST_SAMPLES

    @property
    def rule_section(self) -> str:
        """The key that holds the update rule's own numbers."""
        if (self.optimizer, self.covariance) == ("mppi", "shaped"):
            return "shaped"
        return self.optimizer.replace("-", "_") if self.optimizer in OPTIMIZERS else "options"

    @property
    def rule_options(self) -> dict[str, float]:
        """The update rule's own numbers."""
        return dict(getattr(self, self.rule_section))

    @property
    def keeps_limits(self) -> bool:
        """Whether every plan is within the joint limits, which the paper's baselines do not promise."""
        return self.sampler == "projection"


class Frame(StoredAsRpy):
    """Where another frame lies in the cell's."""

    xyz: Vector = (0, 0, 0)
    rpy_deg: Angles = (0, 0, 0)

    @property
    def pose(self) -> Pose:
        """The same as arrays."""
        return Pose.from_rpy(self.xyz, np.radians(self.rpy_deg))


DEFAULT_SOURCE = ObjectSettings()  # made once, since every cycle asks for it
Weight = Annotated[Number, within(0, 1e6)]


class Settings(Section):
    """All settings, checked. `load_settings` reads them from files."""

    preset: Literal["default", "hand-set", "paper", "paper-hand-set"] = "default"
    conditions: Literal["nominal", "rough"] = "nominal"
    seed: Annotated[Count, within(0, 2**32 - 1)] = 0
    cell: Cell = Cell.model_validate({})
    limits: MotionLimits = MotionLimits()
    stop_limits: StopLimits = StopLimits()
    bridge: BridgeSettings = BridgeSettings()
    planner: PlannerSettings = PlannerSettings()
    task: dict[str, Any] = Field(default_factory=dict)  # each task checks these against its own typed parameters
    obstacles: Annotated[tuple[Obstacle, ...], Field(max_length=64)] | None = None
    clouds: Annotated[tuple[Cloud, ...], Field(max_length=4)] = Field(default=(), exclude_if=lambda value: not value)
    camera: Camera | None = unstated()
    frames: dict[str, Frame] = Field(default_factory=dict)
    objects: dict[str, ObjectSettings | None] = Field(default_factory=dict)
    weights: dict[str, dict[str, Weight] | None] = Field(default_factory=dict)
    steps: Annotated[tuple[Step, ...], Field(min_length=1, max_length=MOST_STEPS)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _preset_defaults(cls, given: Any) -> Any:
        """Weights belong to a rule: a diagonal covariance makes no headway under the default terms' sharp norms."""
        if not isinstance(given, dict):
            return given
        if "preset" not in given and _diagonal(given.get("planner")):
            given = given | {"preset": "paper"}
        if given.get("preset") not in PAPER_PRESETS:
            return given
        other_rule = value_at(given, "planner", "optimizer") not in (None, "mppi")
        return merge({"planner": {"samples": SAMPLES["diagonal"]} if other_rule else {"optimizer": "mppi"}}, given)

    @field_validator("objects", mode="before")
    @classmethod
    def _few_objects(cls, given: Any) -> Any:
        """Before any of their files is read."""
        each = given.values() if isinstance(given, dict) else ()
        if (count := sum(bool(value_at(one, "file") or value_at(one, "shape")) for one in each)) > MOST_OBJECTS:
            raise ValueError(f"expected {MOST_OBJECTS} objects at most, received {count}")
        return given

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        names = [obstacle.name for obstacle in self.obstacles or ()]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two objects are named '{name}': rename the obstacle")
        if self.camera and not self.clouds:
            raise KeyProblem("camera", "name the topic that it sends in `clouds`")
        if len({each.topic for each in self.clouds}) < len(self.clouds):
            raise KeyProblem("clouds", "a topic comes twice")
        if FRAME in self.frames:
            raise ValueError(f"frames.{FRAME}: that is the frame in which the others are given")
        return self

    @model_validator(mode="after")
    def _one_value_a_joint(self) -> Self:
        robot = self.cell.robot
        counts = {1: "one value", robot.joints: f"{robot.joints} (one for each joint)"}
        if len(each := {arm.joints for arm in robot.arms}) == 1:
            counts.setdefault(min(each), f"{min(each)} (for each arm alike)")
        for section in ("limits", "stop_limits"):
            for key, values in getattr(self, section):
                if isinstance(values, tuple) and len(values) not in counts:
                    expected = " or ".join(counts[count] for count in sorted(counts))
                    raise KeyProblem(f"{section}.{key}", f"expected {expected}, received {len(values)}")
        return self

    @model_validator(mode="after")
    def _limits_fit_the_joints(self) -> Self:
        robot, limits = self.cell.robot, self.limits
        if "velocity" in limits.model_fields_set:
            stated = np.resize(limits.velocity, robot.joints)
            joint = stated.argmin() if stated.min() < LEAST_RATE else (stated / robot.top_speeds).argmax()
            with about("limits.velocity", f"for {robot.joint_names[joint]}, "):
                Range(LEAST_RATE, robot.top_speeds[joint], "rad/s")(float(stated[joint]))
        if limits.position:
            ranges = np.resize(limits.position, (robot.joints, 2))
            for name, (lower, upper), (least, most) in zip(robot.joint_names, ranges, robot.ranges.T, strict=True):
                if max(lower, least) >= min(upper, most):
                    raise KeyProblem(
                        "limits.position",
                        f"[{lower}, {upper}] leaves {name} no room: expected [lower, upper] in radians, "
                        f"and its stops are at [{least:.3f}, {most:.3f}]",
                    )
        return self

    @model_validator(mode="after")
    def _brakes_suffice(self) -> Self:
        names = self.cell.robot.joint_names
        for rate in sorted(self.stop_limits.model_fields_set):
            brake, limit = (np.resize(getattr(each, rate), len(names)) for each in (self.stop_limits, self.limits))
            if brake[joint := (brake - limit).argmin()] < limit[joint]:
                raise ValueError(
                    f"stop_limits.{rate} is {brake[joint]:g} for {names[joint]}, below its limits.{rate} of "
                    f"{limit[joint]:g}: brakes must be at least as strong. Raise it, or leave it out"
                )
        return self

    @property
    def paper_terms(self) -> bool:
        """Whether tasks take the paper's terms and phases."""
        return self.preset in PAPER_PRESETS

    def pose_source(self, name: str) -> ObjectSettings:
        """Where an object's or an obstacle's poses come from."""
        return self.objects.get(name) or DEFAULT_SOURCE

    def tracks(self, obstacle: Obstacle) -> bool:
        """Whether the obstacle's pose comes from observations rather than from the settings."""
        return obstacle.tracked or obstacle.velocity is not None or obstacle.name in self.objects

    def tracked(self, object_names: Iterable[str], obstacles: Iterable[Obstacle] | None = None) -> list[str]:
        """The names whose poses must come: a task's objects, then the tracked `obstacles`, by default the settings'."""
        among = (self.obstacles or ()) if obstacles is None else obstacles
        return [*filter(self._is_tracked, object_names), *(each.name for each in among if self.tracks(each))]

    def _is_tracked(self, name: str) -> bool:
        """A moving body of an object goes by `OBJECT/BODY`."""
        root, _, link = name.partition("/")
        return self.pose_source(root).tracked is not False if link else self.pose_source(name).is_tracked

    def overlaid(self, layer: dict[str, Any]) -> "Settings":
        """With `layer` merged in, as a later file would be. Raises InputError if the result is not valid."""
        return validate(Settings, merge(self.model_dump(mode="json"), layer))

    def with_seed(self, seed: int) -> Self:
        """The same for another episode."""
        return self.model_copy(update={"seed": seed})
