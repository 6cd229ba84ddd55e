"""A simulated depth camera in ROS. It renders on a thread of its own, so that the plant keeps time."""

import array
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2, PointField
from tf2_msgs.msg import TFMessage

from prism_core import ros_names
from prism_core.pose import Floats
from prism_planner.world.camera import HEIGHT, RATE, WIDTH, DepthCamera
from prism_planner.world.plant import Plant

FRAME = f"{ros_names.FRAME_PREFIX}camera_optical_frame"
FIELDS = [PointField(name=name, offset=4 * n, datatype=PointField.FLOAT32, count=1) for n, name in enumerate("xyz")]


class SimCamera:
    """Sends clouds on a `topic`, and its frame on /tf_static."""

    def __init__(self, node: Node, camera: DepthCamera, topic: str) -> None:
        self._camera, self._clouds = camera, node.create_publisher(PointCloud2, topic, 1)
        self._thread, self._due = ThreadPoolExecutor(1), -np.inf
        self._rendering: Future[None] | None = None
        placed = ros_names.write_transform(camera.pose, TransformStamped(), ros_names.FRAME, FRAME, Time().to_msg())
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_publisher(TFMessage, ros_names.TF_STATIC, latched).publish(TFMessage(transforms=[placed]))

    def film(self, plant: Plant, now: float) -> None:
        """Begin a cloud, if one is due and the last has been sent. `now` is the plant's ROS time."""
        if now >= self._due and (self._rendering is None or (self._rendering.done() and not self._rendering.result())):
            self._due, data = now + 1 / RATE - 1e-3, plant.data
            self._rendering = self._thread.submit(self._send, data.qpos.copy(), data.mocap_pos.copy(), now)

    def _send(self, qpos: Floats, mocap_pos: Floats, now: float) -> None:
        cloud = PointCloud2(height=HEIGHT, width=WIDTH, fields=FIELDS, point_step=12, row_step=12 * WIDTH)
        cloud.header.frame_id, cloud.header.stamp = FRAME, Time(nanoseconds=round(1e9 * now)).to_msg()
        cloud.data = array.array("B", self._camera.render(qpos, mocap_pos).tobytes())
        self._clouds.publish(cloud)
