"""From PointCloud2 topics to the occupancy in each observation."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import PointCloud2

from prism_core.errors import InputError
from prism_core.frame_tree import FrameTree
from prism_core.observation import Occupancy
from prism_core.point_cloud import read_points
from prism_core.pose import Floats, Pose
from prism_core.ros_names import seconds
from prism_planner.planner import Planner

LEAST_INTERVAL = 0.08  # s between the clouds of one camera that are used: more would take the planner's time
TF_AGE = 0.1  # s from a cloud's stamp to the nearest transform of a camera that moves


class Clouds:
    """Keeps each topic's newest message, and maps it when the planner has time. Times are ROS's, s."""

    def __init__(self, node: Node, planner: Planner, frames: FrameTree) -> None:
        self._node, self._frames, self._sources = node, frames, planner.settings.clouds
        self._subscriptions: dict[int, Any] = {}
        self._looked = 0.0
        self.restart(planner)

    def restart(self, planner: Planner) -> None:
        """Forget all that has been seen."""
        self._map, self._waiting = planner.new_map(), dict[int, PointCloud2]()
        self._used = [-float("inf")] * len(self._sources)
        self._troubles: list[str | None] = [f"nothing has come on {each.topic}" for each in self._sources]

    def work(self, now: float, angles: Floats, poses: Mapping[str, Pose]) -> None:
        """Map what has come. The arms are at these `angles` (joints,), and what is tracked at its `poses`."""
        self._subscribe()
        self._map.note(now, angles, poses)
        for number, message in [*self._waiting.items()]:
            stamp = seconds(message.header.stamp)
            if 0 <= stamp - self._used[number] < LEAST_INTERVAL or now < stamp < now + TF_AGE:
                continue  # too soon, or ahead of the joint states
            del self._waiting[number]
            try:
                frame = self._frames.pose(message.header.frame_id, stamp, TF_AGE)
                self._map.take(number, stamp, read_points(message), frame)
                self._used[number], self._troubles[number] = stamp, None
            except InputError as error:
                self._troubles[number] = f"the cloud on {self._sources[number].topic}: {error}"

    def missing(self) -> str | None:
        """Why there is no occupancy yet."""
        return None if self._map.occupancy else next(filter(None, self._troubles), None)

    @property
    def boxes(self) -> Floats | None:
        """For showing."""
        return self._map.occupancy.boxes if self._map.occupancy else None

    def occupancy(self, now: float, clock: float) -> Occupancy | None:
        """With its times on a `clock`, which reads so at `now`. Raises InputError if newer clouds could not be used."""
        for source, used, trouble in zip(self._sources, self._used, self._troubles, strict=True):
            if trouble and now - used > source.max_age_s:
                raise InputError(trouble)
        return (seen := self._map.occupancy) and seen._replace(times=seen.times + clock - now)

    def _subscribe(self) -> None:
        """Reliably, where the camera offers that: a cloud is thousands of packets, and is lost with any one of them."""
        if time.monotonic() < self._looked + 1:
            return
        self._looked = time.monotonic()
        for number, source in enumerate(self._sources):
            offers = {each.qos_profile.reliability for each in self._node.get_publishers_info_by_topic(source.topic)}
            wanted = (
                ReliabilityPolicy.RELIABLE if offers == {ReliabilityPolicy.RELIABLE} else ReliabilityPolicy.BEST_EFFORT
            )
            if (old := self._subscriptions.get(number)) and (not offers or old.qos_profile.reliability == wanted):
                continue
            if old:
                self._node.destroy_subscription(old)
            qos = QoSProfile(depth=1, reliability=wanted)
            self._subscriptions[number] = self._node.create_subscription(
                PointCloud2, source.topic, self._keeper(number), qos
            )

    def _keeper(self, number: int) -> Callable[[PointCloud2], None]:
        return lambda message: self._waiting.update({number: message})
