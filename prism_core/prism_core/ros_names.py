"""The ROS names and conventions that the nodes share. It reads and fills messages without importing them."""

import os
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.robot.robot import SIDES
from prism_core.settings import Settings
from prism_core.settings.sections import FRAME as FRAME
from prism_core.settings_file import read_stated

JOINT_STATES = "/joint_states"
RELAYED_JOINTS = "/prism/joint_states"  # where the bridge puts both arms' joints while another driver owns the above
HARDWARE = "/prism/bridge/hardware"
WRENCHES = tuple(f"/prism/{side}/wrench" for side in SIDES)
PLAN, BRIDGE_STATE, PLANNER_STATUS = "/prism/plan", "/prism/bridge/state", "/prism/planner/status"
RUN_TASK, GOAL = "/prism/run_task", "/prism/goal"
ARM, STOP, GRIPPER = "/prism/arm", "/prism/stop", "/prism/gripper"
ACTIVATE = "/prism/activate_grippers"
FAULT, DIAGNOSTICS, MARKERS = "/prism/fault", "/diagnostics", "/prism/markers"
CYCLE, SETTINGS = "/prism/planner/cycle", "/prism/planner/settings"
EMULATOR_FAULT = "/prism/emulator/fault"
SIM_EPISODE, SIM_VERDICT = "/prism/sim/episode", "/prism/sim/verdict"


def pose_topic(settings: Settings, name: str) -> str:
    return settings.pose_source(name).topic or f"/prism/objects/{name}/pose"


def task_and_stated(node: Any) -> tuple[str, dict[str, Any]]:
    """From the parameters `task`, `config` (files, parted by colons) and `seed` (negative: that of the settings)."""
    task, config, seed = (parameter(node, *each) for each in (("task", "ball"), ("config", ""), ("seed", -1)))
    return task, read_stated(filter(None, config.split(os.pathsep)), [f"seed={seed}"] if seed >= 0 else [])


def real_time_factor(node: Any) -> float:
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


def read_joints(message: Any) -> dict[str, tuple[float, float, float]]:
    """Each joint's stamp, position and velocity by name, from a sensor_msgs/JointState."""
    stamp, joints = seconds(message.header.stamp), zip(message.name, message.position, message.velocity, strict=False)
    return {name: (stamp, position, velocity) for name, position, velocity in joints}


def read_wrench(message: Any) -> list[float]:
    """Force, then torque, from a geometry_msgs/WrenchStamped."""
    return [getattr(part, axis) for part in (message.wrench.force, message.wrench.torque) for axis in "xyz"]


def write_pose(pose: Pose, message: Any) -> None:
    """Into a geometry_msgs/Pose."""
    at, turn = message.position, message.orientation
    at.x, at.y, at.z = map(float, pose.position)
    turn.w, turn.x, turn.y, turn.z = (
        Rotation.from_matrix(pose.rotation, assume_valid=True).as_quat(scalar_first=True).tolist()
    )
