"""One arm's section of the settings: its model, its calibration, where it stands and what it carries."""

from dataclasses import replace
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, field_validator, model_validator

from prism_core.pose import Pose
from prism_core.robot.model import Model, Origin
from prism_core.robot.ur import MODELS
from prism_core.settings.quantities import Degrees, Number, Radians, Range, Vector, metres, within
from prism_core.settings.rotations import as_angles
from prism_core.settings.schema import KeyProblem, Section, about, matching
from prism_core.settings.tool import ToolSettings

FACTORY_SPREAD = 0.005, 0.03  # m and rad; well over a factory calibration, and well under another model's difference
TOOL_MASS = 0.1, 35  # kg; the most is for an arm with no rating

LinkOffset = Annotated[Number, metres(-2, 2)]
Tilt = Annotated[Degrees, within(-10, 10, "degrees")]


class ArmFile(Section):
    """An arm from an MJCF or URDF `file`, up to the link, body or site `flange`.

    `content` is what was read there, so that stored settings need no other file.
    """

    file: str
    flange: str
    content: Model

    @model_validator(mode="before")
    @classmethod
    def _read(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("content") is not None:
            return given
        if not all(isinstance(given.get(key), str | int | Path) for key in ("file", "flange")):
            raise ValueError(f"expected `file` and `flange`, each a name, received {given!r:.120}")
        from prism_core.robot.loading import load_model  # it brings MuJoCo, which a bridge for UR arms does without

        file, flange = str(given["file"]), str(given["flange"])
        return given | {"file": file, "content": load_model(Path(file), flange)}


class LinkOrigin(Section):
    """A link's frame in its parent's, m and rad."""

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

    @property
    def origins(self) -> dict[str, Pose]:
        """By link, the first with the half turn from base_link, which the file leaves to the URDF."""
        given = {name: at for name, at in self if isinstance(at, LinkOrigin)}
        origins = {name: Pose.from_rpy((at.x, at.y, at.z), (at.roll, at.pitch, at.yaw)) for name, at in given.items()}
        return origins | {"shoulder": Pose.at(yaw=np.pi) @ origins["shoulder"]}

    def mismatch(self, model: Model) -> str | None:
        """Names the first link that is further from the UR model's than a factory leaves it."""
        for (name, origin), link in zip(self.origins.items(), model.links, strict=True):
            shift, angle = origin.distance(link.origin.pose), origin.angle(link.origin.pose)
            if shift > FACTORY_SPREAD[0] or angle > FACTORY_SPREAD[1]:
                return f"its {name} is {1e3 * shift:.0f} mm and {angle:.2f} rad from a {model.name}'s"
        return None

    def applied_to(self, model: Model) -> Model:
        """The UR model with these origins."""
        pairs = zip(model.links, self.origins.values(), strict=True)
        return replace(model, links=tuple(replace(link, origin=Origin.of(origin)) for link, origin in pairs))


class Base(Section):
    """Where an arm's `base_link` lies in the cell's frame."""

    xyz: Vector
    yaw_deg: Degrees
    roll_deg: Tilt = 0.0
    pitch_deg: Tilt = 0.0

    @model_validator(mode="before")
    @classmethod
    def _any_rotation(cls, given: Any) -> Any:
        return as_angles(given)

    @property
    def pose(self) -> Pose:
        """The same as arrays."""
        return Pose.from_rpy(self.xyz, np.radians([self.roll_deg, self.pitch_deg, self.yaw_deg]))


def _as_tool(value: Any) -> Any:
    return {"type": value} if isinstance(value, str) else value


def _no_octal(address: str) -> str:
    """The system's resolver takes 10.0.0.010 for 10.0.0.8, and 10.1 for 10.0.0.1: another machine."""
    return str(IPv4Address(address)) if address.replace(".", "").isdigit() else address


class ArmSettings(Section):
    """`cell.left` or `cell.right`."""

    model: str | ArmFile = "ur5e"
    base: Base
    joint_prefix: Annotated[str, matching(r"[A-Za-z0-9_/-]{0,64}", "up to 64 of A-Z, a-z, 0-9, _, / and -")]
    kinematics: Calibration | None = None  # `load_settings` puts a file's content in place of its name
    tool: Annotated[ToolSettings, BeforeValidator(_as_tool)] = ToolSettings()
    home: tuple[Radians, ...] | None = None
    address: (
        Annotated[
            str,
            matching(r"[A-Za-z0-9][A-Za-z0-9.-]{0,252}", "an IPv4 address or a host's name"),
            AfterValidator(_no_octal),
        ]
        | None
    ) = None
    namespace: Annotated[str, matching(r"(/[A-Za-z_][A-Za-z0-9_]*)+", "a ROS namespace, such as /left")] | None = None

    @field_validator("model", mode="before")
    @classmethod
    def _name_or_file(cls, given: Any) -> str | ArmFile:
        if isinstance(given, dict | ArmFile):
            return ArmFile.model_validate(given)
        if not isinstance(given, str) or given not in MODELS:
            lowered = str(given).lower()
            choices = [lowered] if lowered in MODELS else [*MODELS, "{file: FILE, flange: NAME}"]
            raise ValueError(f"unknown model {given!r:.80}; expected {' or '.join(choices)}")
        return given

    @model_validator(mode="after")
    def _fits_the_model(self) -> Self:
        model = self.nominal
        if self.home is not None and len(self.home) != len(model.links):
            raise KeyProblem("home", f"expected {len(model.links)} angles for {model.name}, received {len(self.home)}")
        if self.tool.mass is not None:
            with about("tool.mass", f"on a {model.name}, "):
                Range(TOOL_MASS[0], model.rated_load or TOOL_MASS[1], "kilograms")(self.tool.mass)
        if self.kinematics and isinstance(self.model, ArmFile):
            raise KeyProblem("kinematics", f"a calibration is for a UR model, and this arm is read from {model.name}")
        if self.kinematics and (mismatch := self.kinematics.mismatch(model)):
            fits = [name for name, other in MODELS.items() if not self.kinematics.mismatch(other)]
            advice = f"it is a {fits[0]}'s, so is `model` right?" if fits else "is it another robot's calibration?"
            raise KeyProblem("kinematics", f"{mismatch}: {advice}")
        return self

    @property
    def nominal(self) -> Model:
        """Its model as the catalogue or its file has it."""
        return self.model.content if isinstance(self.model, ArmFile) else MODELS[self.model]

    @property
    def actual(self) -> Model:
        """Its model, with any calibration."""
        return self.kinematics.applied_to(self.nominal) if self.kinematics else self.nominal

    @property
    def calibrated(self) -> bool:
        """Whether its kinematics are one robot's own. UR ships the nominal figures in the same form."""
        return bool(abs(self.actual.origins.position - self.nominal.origins.position).max() > 1e-6)
