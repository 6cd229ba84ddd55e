"""The `cell` section of the settings: its one or two arms, and what stands on the table."""

from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.robot.robot import SIDES, Arm, Robot
from prism_core.robot.tools import Tool, Tools, check_force
from prism_core.settings.arm import ArmSettings
from prism_core.settings.quantities import Coordinate, Degrees, Length
from prism_core.settings.schema import KeyProblem, Section, merge, unstated
from prism_core.settings.shapes import Shape
from prism_core.solids import Solids

BENCHMARK_BASES = {"left": {"xyz": [-0.7, 0, 0], "yaw_deg": 0}, "right": {"xyz": [0.7, 0, 0], "yaw_deg": 180}}
SHOULDER_SHARE = 0.144  # of an arm's reach: the room that its shoulder takes, which is 0.15 m for a UR5e
TOOLS_SPAN = 0.42  # m that two tools and an object between them add to the arms' reach


class Table(Section):
    """A rectangle of the plane z = 0 that bears things: its middle `xy`, and its full `size`, m."""

    xy: tuple[Coordinate, Coordinate]
    size: tuple[Length, Length]
    yaw_deg: Degrees = 0.0

    def inside(self, points: Floats) -> Floats:
        """(...) how far `points` (..., 2 or 3) are within its edges, m."""
        within = (points[..., :2] - self.xy) @ Pose.at(yaw=np.radians(self.yaw_deg)).rotation[:2, :2]
        return (np.divide(self.size, 2) - abs(within)).min(axis=-1)


class Cell(Section):
    """With `right: null` it has one arm. With no `tables`, all of the plane z = 0 is one."""

    null_is_a_value: ClassVar[tuple[str, ...]] = ("right",)

    left: ArmSettings
    right: ArmSettings | None  # no default, or a dump without defaults would bring the arm back
    fixtures: Annotated[tuple[Shape, ...], Field(max_length=16)] = ()
    tables: Annotated[tuple[Table, ...], Field(min_length=1, max_length=8)] | None = unstated()

    @model_validator(mode="before")
    @classmethod
    def _benchmark_arms(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if given.get("left", {}) is None:
            raise KeyProblem("left", "it is null or empty. A cell with one arm has `left`, and says `right: null`")
        defaults = {side: {"base": base, "joint_prefix": f"{side}_"} for side, base in BENCHMARK_BASES.items()}
        cell = merge(defaults, given, at=("cell",))
        for side in SIDES:
            if isinstance(cell[side], dict) and cell[side]["joint_prefix"] is None:
                cell[side] = cell[side] | {"joint_prefix": f"{side}_"}
        return cell

    @model_validator(mode="after")
    def _arms_differ(self) -> Self:
        left, right = self.left, self.right
        if right is None:
            return self
        both, reach = "cell.left.{0} and cell.right.{0}".format, left.nominal.reach + right.nominal.reach
        least, most = round(SHOULDER_SHARE * reach, 2), round(reach + TOOLS_SPAN, 1)
        expected = f"expected {least:g} to {most:g} metres for {left.nominal.name} and {right.nominal.name}"
        if (apart := float(np.hypot(*np.subtract(left.base.xyz, right.base.xyz)[:2]))) < least:
            raise ValueError(f"{both('base')} are {apart:.2f} m apart, so the arms overlap: {expected}")
        if (apart := left.base.pose.distance(right.base.pose)) > most:
            raise ValueError(f"{both('base')} are {apart:.2f} m apart, so the arms cannot meet: {expected}")
        if left.joint_prefix == right.joint_prefix:
            raise ValueError(f"{both('joint_prefix')} are the same, so their joints cannot be told apart")
        if left.calibrated and left.kinematics == right.kinematics:
            raise ValueError(f"{both('kinematics')} hold the same calibration, so one is another robot's")
        return self

    @model_validator(mode="after")
    def _bases_stand_free(self) -> Self:
        for index, fixture in enumerate(self.fixtures):
            if [each.name for each in self.fixtures].count(fixture.name) > 1:
                raise ValueError(f"two of cell.fixtures are named '{fixture.name}'")
            if (depth := -Solids.of([fixture]).distance(self.bases.apply(np.array([0, 0, 0.01])))).max() > 0:
                raise ValueError(f"cell.{SIDES[depth.argmax()]}.base is inside cell.fixtures.{index}, `{fixture.name}`")
        return self

    @property
    def arms(self) -> tuple[ArmSettings, ...]:
        """The section of each arm that there is, left first."""
        return (self.left, self.right) if self.right else (self.left,)

    @property
    def sides(self) -> tuple[str, ...]:
        """Their names."""
        return SIDES[: len(self.arms)]

    @cached_property
    def robot(self) -> Robot:
        """The arms where they stand, each with its calibration."""
        arms = zip(self.sides, self.arms, strict=True)
        return Robot(tuple(Arm(side, arm.actual, arm.base.pose) for side, arm in arms))

    @property
    def bases(self) -> Pose:
        """(arms,) the `base_link` frames."""
        return self.robot.bases

    @property
    def joint_names(self) -> list[str]:
        """As /joint_states has them, left arm first."""
        return [arm.joint_prefix + link.joint for arm in self.arms for link in arm.nominal.links]

    def on_table(self, points: Floats) -> Floats:
        """(...) how far `points` (..., 2 or 3) are within the edges of a table, m."""
        if not self.tables:
            return np.full(points.shape[:-1], np.inf)
        return np.max([each.inside(points) for each in self.tables], axis=0)

    def tools(self, default: Tool) -> Tools:
        """What the arms carry in a task whose own tool is `default`. Raises InputError if they cannot do its work."""
        each = []
        for side, arm in zip(self.sides, self.arms, strict=True):
            tool, field = arm.tool.tool(default), f"cell.{side}.tool"
            each.append(tool)
            if tool.type == "rigid" and default.type != "rigid":
                raise InputError(f"{field}.type: a rigid tool takes hold of nothing, so it serves only in a step file")
            if tool.has_fingers:
                check_force(tool, f"{field}.force")
                if tool.length < tool.fingers.shortest:
                    raise InputError(f"{field}.length: a gripper is at least {tool.fingers.shortest} m long")
            elif default.has_fingers:
                raise InputError(f"{field}.type: this task needs a gripper on each arm, and a palm cannot grip")
            elif unused := [key for key in ("force", "speed") if getattr(arm.tool, key)]:
                raise InputError(f"{field}.{unused[0]}: a {tool.type} has no fingers")
        return Tools(tuple(each), default.has_fingers)
