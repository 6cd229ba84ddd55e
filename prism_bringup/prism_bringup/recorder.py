"""Writes PRISM's topics to a rosbag2 in MCAP. python -m prism_bringup.recorder --ros-args -p record:=DIR"""

import time
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import prism_msgs
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, WrenchStamped
from prism_msgs.msg import BridgeState, JointVelocityPlan, PlannerCycle, PlannerStatus, SimEpisode, Verdict
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosbags import interfaces
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from prism_core import process, ros_names
from prism_core.errors import InputError
from prism_core.safety import commissioning
from prism_planner.tasks.registry import load_task
from prism_planner.tasks.task_base import TaskBase

FLUSH = 0.25  # s; a crash loses no more than this
LATCHED = (
    ros_names.TF_STATIC,
    ros_names.DESCRIPTION,
    ros_names.SETTINGS,
    ros_names.HARDWARE,
    ros_names.CYCLE,
    ros_names.SIM_EPISODE,
    ros_names.SIM_VERDICT,
)


def topics(task: TaskBase) -> dict[str, Any]:
    """Each one's type. /prism/goal and /prism/fault are left out: played back, they would act on a running cell."""
    settings = task.settings
    tracked = settings.tracked(task.scene.objects, task.layout(settings.seed).obstacles)
    return {
        ros_names.SETTINGS: String,
        ros_names.CYCLE: PlannerCycle,
        ros_names.SIM_EPISODE: SimEpisode,
        ros_names.SIM_VERDICT: Verdict,
        ros_names.JOINT_STATES: JointState,
        ros_names.RELAYED_JOINTS: JointState,
        ros_names.HARDWARE: String,
        ros_names.BRIDGE_STATE: BridgeState,
        ros_names.PLAN: JointVelocityPlan,
        ros_names.PLANNER_STATUS: PlannerStatus,
        ros_names.DIAGNOSTICS: DiagnosticArray,
        ros_names.TF: TFMessage,
        ros_names.TF_STATIC: TFMessage,
        ros_names.DESCRIPTION: String,
        ros_names.MARKERS: MarkerArray,
        **dict.fromkeys(ros_names.wrench_topics(settings), WrenchStamped),
        **dict.fromkeys(ros_names.pose_topics(settings, tracked).values(), PoseStamped),
    }


def unused(folder: Path) -> Path:
    """The folder itself, or if it exists a new one inside it: no recording is ever overwritten."""
    return next(each for n in count() if not (each := folder / f"bag-{n}" if n else folder).exists())


class Recorder:
    """Opens a bag in the folder that the parameter `record` names, and writes each message as it comes."""

    def __init__(self, node: Node) -> None:
        task, stated = ros_names.task_and_stated(node)
        settings = commissioning.settings_for(ros_names.parameter(node, "hardware", "sim"), stated)
        if not (folder := ros_names.parameter(node, "record", "")):
            raise InputError("the parameter `record` must name a folder")
        recorded = topics(load_task(task, settings))
        path, types = unused(Path(folder).expanduser()), get_typestore(Stores.ROS2_JAZZY)
        prefix = Path(prism_msgs.__file__).parents[4]  # above lib/python3.N/site-packages/prism_msgs
        for file in (prefix / "share" / "prism_msgs" / "msg").glob("*.msg"):
            types.register(get_types_from_msg(file.read_text(), f"prism_msgs/msg/{file.stem}"))
        self.path, self._node, self._writer = path, node, Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
        try:
            self._writer.open()
        except OSError as error:
            raise InputError(f"cannot record to {path}: {error.strerror}") from None
        for topic, kind in recorded.items():
            name, latched = f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}", topic in LATCHED
            connection = self._writer.add_connection(
                topic, name, typestore=types, offered_qos_profiles=[_offer(latched)]
            )
            qos = QoSProfile(depth=500, reliability=ReliabilityPolicy.BEST_EFFORT)
            if latched or topic == ros_names.MARKERS:  # whose meshes come only now and then
                qos = QoSProfile(
                    depth=500, durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
                )
            node.create_subscription(kind, topic, partial(self._write, connection), qos, raw=True)
        node.get_logger().info(f"recording to {path}")

    def flush(self) -> None:
        """Put all that has come on the disk."""
        # rosbags has no call for this, and would keep the last megabyte in memory.
        storage: Any = self._writer.storage
        if storage.chunk.msgs:
            storage.close_chunk()
            storage.bio.flush()

    def close(self) -> None:
        """Write the bag's index and metadata."""
        self._writer.close()

    def abandon(self) -> None:
        """After a failed write. What was flushed before stays readable."""
        storage: Any = self._writer.storage
        with suppress(OSError):
            storage.bio.close()

    def _write(self, connection: interfaces.Connection, data: bytes) -> None:
        self._writer.write(connection, self._node.get_clock().now().nanoseconds, data)


def _offer(latched: bool) -> interfaces.Qos:
    """How a player should publish the topic."""
    durability, never = interfaces.QosDurability, interfaces.QosTime(0, 0)
    return interfaces.Qos(
        history=interfaces.QosHistory.KEEP_LAST,
        depth=10,
        reliability=interfaces.QosReliability.RELIABLE,
        durability=durability.TRANSIENT_LOCAL if latched else durability.VOLATILE,
        deadline=never,
        lifespan=never,
        liveliness=interfaces.QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=never,
        avoid_ros_namespace_conventions=False,
    )


def main() -> None:
    """Record until told to end."""
    with process.running(rclpy):
        node, executor = Node("prism_recorder", start_parameter_services=False), SingleThreadedExecutor()
        recorder = Recorder(node)
        executor.add_node(node)
        ending = process.settle_in()
        try:
            while not ending():
                due = time.monotonic() + FLUSH
                while (left := due - time.monotonic()) > 0:
                    executor.spin_once(timeout_sec=left)
                recorder.flush()
            recorder.close()
        except OSError as error:
            recorder.abandon()
            raise InputError(f"cannot record to {recorder.path}: {error.strerror}. The bag is cut short") from None


if __name__ == "__main__":
    main()
