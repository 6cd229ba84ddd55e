"""The ROS names and conventions that the nodes share. It reads and fills messages without importing them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.settings import Settings
from prism_core.settings.sections import FRAME as FRAME
from prism_core.settings_file import read_stated, with_step_file

JOINT_STATES = "/joint_states"
RELAYED_JOINTS = "/prism/joint_states"  # where the bridge puts all joints while another driver owns the above
HARDWARE = "/prism/bridge/hardware"
PLAN, BRIDGE_STATE, PLANNER_STATUS = "/prism/plan", "/prism/bridge/state", "/prism/planner/status"
RUN_TASK, GOAL = "/prism/run_task", "/prism/goal"
ARM, STOP, GRIPPER = "/prism/arm", "/prism/stop", "/prism/gripper"
ACTIVATE = "/prism/activate_grippers"
FAULT, DIAGNOSTICS, MARKERS = "/prism/fault", "/diagnostics", "/prism/markers"
CYCLE, SETTINGS = "/prism/planner/cycle", "/prism/planner/settings"
EMULATOR_FAULT = "/prism/emulator/fault"
SIM_EPISODE, SIM_VERDICT = "/prism/sim/episode", "/prism/sim/verdict"

MAX_AGE = 0.25  # s, beyond which a joint state or a wrench is not used


def wrench_topics(settings: Settings) -> list[str]:
    """Where the bridge puts each arm's wrench."""
    return [f"/prism/{side}/wrench" for side in settings.cell.sides]


def pose_topic(settings: Settings, name: str) -> str:
    """Where the poses of a tracked object or obstacle come."""
    return settings.pose_source(name).topic or f"/prism/objects/{name}/pose"


def task_and_stated(node: Any) -> tuple[str, dict[str, Any]]:
    """From the parameters `task`, `config` (files, parted by colons) and `seed` (negative: that of the settings)."""
    task, config, seed = (parameter(node, *each) for each in (("task", "ball"), ("config", ""), ("seed", -1)))
    files = with_step_file(task, filter(None, config.split(os.pathsep)))
    return task, read_stated(files, [f"seed={seed}"] if seed >= 0 else [])


def real_time_factor(node: Any) -> float:
    """The parameter of that name: simulated seconds a second."""
    factor = parameter(node, "real_time_factor", 1.0)
    if not 0.01 <= factor <= 100:
        raise InputError(f"the parameter `real_time_factor`: expected 0.01 to 100, received {factor}")
    return float(factor)


def parameter(node: Any, name: str, default: Any) -> Any:
    """The value that a node was started with. A whole number serves where a fraction is expected."""
    given = node._parameter_overrides.get(name)
    if given is not None and type(given.value) is int and isinstance(default, float):
        default = 0
    if given is not None and type(given.value) is not type(default):
        raise InputError(f"the parameter `{name}`: expected {type(default).__name__}, received {given.value!r}")
    return node.declare_parameter(name, default).value


def seconds(stamp: Any) -> float:
    """From a builtin_interfaces/Time."""
    return stamp.sec + 1e-9 * stamp.nanosec


def read_pose(message: Any, position_only: bool = False) -> Pose:
    """From a geometry_msgs/Pose."""
    at, turn = message.position, message.orientation
    xyz, wxyz = (at.x, at.y, at.z), (1, 0, 0, 0) if position_only else (turn.w, turn.x, turn.y, turn.z)
    if not (np.abs(xyz).max() < 1e3 and abs(np.linalg.norm(wxyz) - 1) < 0.02):
        raise InputError(f"expected a finite position and a quaternion of length 1, received {xyz} and {wxyz}")
    return Pose.from_wxyz(xyz, wxyz)


def read_stamped_pose(message: Any, settings: Settings, position_only: bool = False) -> Pose:
    """From a geometry_msgs/PoseStamped in any frame that the settings know, into the cell's."""
    frames = {name.lstrip("/"): frame for name, frame in settings.frames.items()}
    name, pose = message.header.frame_id.lstrip("/"), read_pose(message.pose, position_only)
    if name != FRAME and not (name and name in frames):
        received = f"{name!r:.60}" if name else "an empty frame_id"
        raise InputError(f"expected the frame '{FRAME}' or one that `frames` places, received {received}")
    return pose if name == FRAME else frames[name].pose @ pose


def states_a_pose(message: Any) -> bool:
    """Whether anyone has filled this geometry_msgs/PoseStamped in."""
    at, turn = message.pose.position, message.pose.orientation
    return bool(message.header.frame_id) or any((at.x, at.y, at.z, turn.x, turn.y, turn.z))


class JointReader:
    """The newest state of each of some joints, gathered from sensor_msgs/JointState messages that may each hold a few.

    Attributes:
        names: The joints. Where a method takes `part`, that is a slice of them, such as one arm's.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._newest: dict[str, tuple[float, float, float]] = {}

    def take(self, message: Any, accept: Mapping[str, str] | None = None) -> set[str]:
        """Keep the joints that come with both a position and a velocity, and return their names.

        `accept` maps a name in the message to one of `names`, and no other is taken. By default, each to itself.
        """
        accept = {name: name for name in self.names} if accept is None else accept
        stamp = seconds(message.header.stamp)
        given = zip(message.name, message.position, message.velocity, strict=False)
        taken = {accept[name]: (stamp, position, velocity) for name, position, velocity in given if name in accept}
        self._newest |= taken
        return set(taken)

    def missing(self, part: slice = slice(None)) -> list[str]:
        """The joints that no message has held yet."""
        return [name for name in self.names[part] if name not in self._newest]

    def read(self, part: slice = slice(None)) -> Floats:
        """(3, joints) stamps in s, positions in rad and velocities in rad/s. None of them may be missing."""
        return np.array([self._newest[name] for name in self.names[part]]).T

    def clear(self) -> None:
        """Forget every joint."""
        self._newest.clear()


def read_wrench(message: Any) -> Floats:
    """(6,) force in N, then torque in N m, from a geometry_msgs/WrenchStamped."""
    return np.array([getattr(part, axis) for part in (message.wrench.force, message.wrench.torque) for axis in "xyz"])


def write_pose(pose: Pose, message: Any) -> None:
    """Into a geometry_msgs/Pose."""
    at, turn = message.position, message.orientation
    at.x, at.y, at.z = map(float, pose.position)
    turn.w, turn.x, turn.y, turn.z = (
        Rotation.from_matrix(pose.rotation, assume_valid=True).as_quat(scalar_first=True).tolist()
    )
