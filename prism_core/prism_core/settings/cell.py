"""The `cell` section of the settings: where the arms stand, what they carry, and what stands on the table."""

from ipaddress import IPv4Address
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.robot.kinematics import NOMINAL, Chain
from prism_core.robot.ur import JOINTS, LINKS, SIDES
from prism_core.settings.quantities import Degrees, Number, Radians, Vector, metres, within
from prism_core.settings.schema import Section, matching, merge
from prism_core.settings.shapes import Shape
from prism_core.solids import Solids

BASE_DISTANCE = 0.3, 2.5  # m: nearer, the shoulders collide; further, the tools cannot meet
FACTORY_SPREAD = 0.005, 0.03  # m and rad; well over a factory calibration, and well under another model's difference

LinkOffset = Annotated[Number, metres(-2, 2)]
Tilt = Annotated[Degrees, within(-10, 10, "degrees")]


class LinkOrigin(Section):
    x: LinkOffset
    y: LinkOffset
    z: LinkOffset
    roll: Radians
    pitch: Radians
    yaw: Radians


class Calibration(Section):
    """What ur_calibration writes under `kinematics`: each link's frame in its parent's, for one robot."""

    shoulder: LinkOrigin
    upper_arm: LinkOrigin
    forearm: LinkOrigin
    wrist_1: LinkOrigin
    wrist_2: LinkOrigin
    wrist_3: LinkOrigin
    hash: str | None = None

    @model_validator(mode="after")
    def _is_a_ur5e(self) -> Self:
        for index, link in enumerate(LINKS):
            origin = self.origins.pick(index)
            shift, angle = origin.distance(link.origin), origin.angle(link.origin)
            if shift > FACTORY_SPREAD[0] or angle > FACTORY_SPREAD[1]:
                off = f"{1e3 * shift:.0f} mm and {angle:.2f} rad"
                raise ValueError(f"its {link.name} is {off} from a UR5e's: is it another robot's calibration?")
        return self

    @property
    def origins(self) -> Pose:
        """(6,) the first with the half turn from base_link, which the file leaves to the URDF."""
        given = [getattr(self, link.name) for link in LINKS]
        first, *rest = (Pose.from_rpy((at.x, at.y, at.z), (at.roll, at.pitch, at.yaw)) for at in given)
        return Pose.stack([Pose.at(yaw=np.pi) @ first, *rest])


class Base(Section):
    xyz: Vector
    yaw_deg: Degrees
    roll_deg: Tilt = 0.0
    pitch_deg: Tilt = 0.0

    @property
    def pose(self) -> Pose:
        return Pose.from_rpy(self.xyz, np.radians([self.roll_deg, self.pitch_deg, self.yaw_deg]))


class ToolSettings(Section):
    """What is left out is the type's own, and a type that is left out is the task's.

    `yaw_deg` turns the tool about tool0's z. At 0, as when it is left out, a gripper closes along tool0's x.
    """

    type: Literal["palm", "hand_e", "2f85"] | None = None
    yaw_deg: Degrees | None = None
    length: Annotated[Number, metres(0.08, 0.4)] | None = None
    mass: Annotated[Number, within(0.1, 5, "kilograms")] | None = None
    speed: Annotated[Number, within(0.02, 0.15, "m/s")] | None = None
    force: Annotated[Number, within(20, 235, "newtons")] | None = None


def _as_tool(value: Any) -> Any:
    return {"type": value} if isinstance(value, str) else value


def _no_octal(address: str) -> str:
    """The system's resolver takes 10.0.0.010 for 10.0.0.8, and 10.1 for 10.0.0.1: another machine."""
    return str(IPv4Address(address)) if address.replace(".", "").isdigit() else address


class Arm(Section):
    base: Base
    joint_prefix: Annotated[str, matching(r"[A-Za-z0-9_/-]{0,64}", "up to 64 of A-Z, a-z, 0-9, _, / and -")]
    kinematics: Calibration | None = None  # `load_settings` puts a file's content in place of its name
    tool: Annotated[ToolSettings, BeforeValidator(_as_tool)] = ToolSettings()
    home: tuple[Radians, Radians, Radians, Radians, Radians, Radians] | None = None
    address: (
        Annotated[
            str,
            matching(r"[A-Za-z0-9][A-Za-z0-9.-]{0,252}", "an IPv4 address or a host's name"),
            AfterValidator(_no_octal),
        ]
        | None
    ) = None
    namespace: Annotated[str, matching(r"(/[A-Za-z_][A-Za-z0-9_]*)+", "a ROS namespace, such as /left")] | None = None

    @property
    def origins(self) -> Pose:
        return self.kinematics.origins if self.kinematics else NOMINAL

    @property
    def calibrated(self) -> bool:
        """Whether its kinematics are one robot's own. UR ships the nominal figures in the same form."""
        return bool(abs(self.origins.position - NOMINAL.position).max() > 1e-6)


def refuse_one_arm(cell: Any) -> None:
    """For the `cell` section as it was written."""
    for side in SIDES:
        if isinstance(cell, dict) and cell.get(side, {}) is None:
            raise InputError(
                f"cell.{side} is null or empty, but a cell with one arm is not supported: "
                "describe both arms, or leave the key out for the default arm"
            )


class Cell(Section):
    left: Arm
    right: Arm
    fixtures: Annotated[tuple[Shape, ...], Field(max_length=16)] = ()

    @model_validator(mode="before")
    @classmethod
    def _benchmark_arms(cls, given: Any) -> Any:
        refuse_one_arm(given)
        bases = {"left": {"xyz": [-0.7, 0, 0], "yaw_deg": 0}, "right": {"xyz": [0.7, 0, 0], "yaw_deg": 180}}
        arms = merge({side: {"base": base} for side, base in bases.items()}, given)
        for side in SIDES if isinstance(arms, dict) else ():
            if isinstance(arms[side], dict) and arms[side].get("joint_prefix") is None:
                arms[side] = arms[side] | {"joint_prefix": f"{side}_"}
        return arms

    @model_validator(mode="after")
    def _arms_differ(self) -> Self:
        left, right = self.arms
        apart = float(np.hypot(*np.subtract(left.base.xyz, right.base.xyz)[:2]))
        both = "cell.left.{0} and cell.right.{0}".format
        if apart < BASE_DISTANCE[0]:
            raise ValueError(f"{both('base')} are {apart:.2f} m apart, so the arms overlap")
        if (apart := left.base.pose.distance(right.base.pose)) > BASE_DISTANCE[1]:
            raise ValueError(f"{both('base')} are {apart:.1f} m apart, so the arms cannot meet: expected metres")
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
    def arms(self) -> tuple[Arm, Arm]:
        return self.left, self.right

    @property
    def bases(self) -> Pose:
        """Both `base_link` frames, stacked."""
        return Pose.stack([arm.base.pose for arm in self.arms])

    @property
    def chain(self) -> Chain:
        """Both arms' kinematics, stacked."""
        return Chain(self.bases, Pose(*map(np.stack, zip(self.left.origins, self.right.origins, strict=True))))

    @property
    def joint_names(self) -> list[str]:
        """As /joint_states has them, left arm first."""
        return [f"{arm.joint_prefix}{joint}_joint" for arm in self.arms for joint in JOINTS]
