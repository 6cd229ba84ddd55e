"""The ROS names and conventions that the nodes share. It reads and fills messages without importing them."""

import os
from collections.abc import Sequence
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
RUN_TASK, RUN_STEPS, GOAL = "/prism/run_task", "/prism/run_steps", "/prism/goal"
ARM, STOP, GRIPPER = "/prism/arm", "/prism/stop", "/prism/gripper"
ACTIVATE = "/prism/activate_grippers"
FAULT, DIAGNOSTICS, MARKERS = "/prism/fault", "/diagnostics", "/prism/markers"
CYCLE, SETTINGS = "/prism/planner/cycle", "/prism/planner/settings"
EMULATOR_FAULT = "/prism/emulator/fault"
SIM_EPISODE, SIM_VERDICT = "/prism/sim/episode", "/prism/sim/verdict"
TF, TF_STATIC, DESCRIPTION = "/tf", "/tf_static", "/prism/robot_description"
FRAME_PREFIX = "prism/"  # of the arms' frames, so that they stand beside a driver's own

MAX_AGE = 0.25  # s, beyond which a joint state or a wrench is not used


def wrench_topics(settings: Settings) -> list[str]:
    """Where the bridge puts each arm's wrench."""
    return [f"/prism/{side}/wrench" for side in settings.cell.sides]


def pose_topic(settings: Settings, name: str) -> str:
    """Where the poses of a tracked object or obstacle come."""
    return settings.pose_source(name).topic or f"/prism/objects/{name}/pose"


def pose_topics(settings: Settings, names: Sequence[str]) -> dict[str, str]:
    """The same by name, for those of them that are no frames of TF."""
    return {name: pose_topic(settings, name) for name in names if not settings.pose_source(name).frame}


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
    return _checked(message.position, None if position_only else message.orientation)


def read_transform(message: Any) -> Pose:
    """From a geometry_msgs/Transform."""
    return _checked(message.translation, message.rotation)


def _checked(at: Any, turn: Any) -> Pose:
    xyz, wxyz = (at.x, at.y, at.z), (turn.w, turn.x, turn.y, turn.z) if turn else (1, 0, 0, 0)
    if not (np.abs(xyz).max() < 1e3 and abs(np.linalg.norm(wxyz) - 1) < 0.02):
        raise InputError(f"expected a finite position and a quaternion of length 1, received {xyz} and {wxyz}")
    return Pose.from_wxyz(xyz, wxyz)


def states_a_pose(message: Any) -> bool:
    """Whether anyone has filled this geometry_msgs/PoseStamped in."""
    at, turn = message.pose.position, message.pose.orientation
    return bool(message.header.frame_id) or any((at.x, at.y, at.z, turn.x, turn.y, turn.z))


def read_wrench(message: Any) -> Floats:
    """(6,) force in N, then torque in N m, from a geometry_msgs/WrenchStamped."""
    return np.array([getattr(part, axis) for part in (message.wrench.force, message.wrench.torque) for axis in "xyz"])


def write_pose(pose: Pose, message: Any) -> None:
    """Into a geometry_msgs/Pose."""
    _write(pose, message.position, message.orientation)


def write_transform(pose: Pose, message: Any, parent: str, child: str, stamp: Any) -> Any:
    """Into a geometry_msgs/TransformStamped, which it returns."""
    message.header.frame_id, message.child_frame_id, message.header.stamp = parent, child, stamp
    _write(pose, message.transform.translation, message.transform.rotation)
    return message


def _write(pose: Pose, at: Any, turn: Any) -> None:
    at.x, at.y, at.z = map(float, pose.position)
    turn.w, turn.x, turn.y, turn.z = (
        Rotation.from_matrix(pose.rotation, assume_valid=True).as_quat(scalar_first=True).tolist()
    )
