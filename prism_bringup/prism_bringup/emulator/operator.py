"""For rehearsing `prism calibrate`: a hand that guides an arm, and a tracked marker on each tool."""

import copy

import mujoco
import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node

from prism_bringup.sim_world import SimWorld, stamped
from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.pose_stream import in_trackers_frame
from prism_core.robot.robot import SIDES
from prism_planner.scene.spec import arm_addresses

MARKERS = tuple(f"/prism/emulator/{side}_marker" for side in SIDES)
MARKER = np.array([0.03, -0.02, 0.09])  # m, in the flange's frame
NOISE = 0.0003  # m
# From where the arm first stood, rad. All are upward.
REACH = np.array([(-0.6, -0.45, -0.4, -0.9, -0.8, -1.5), (0.6, -0.05, 0.1, 0.3, 0.8, 1.5)])
SPEED, GAIN = 2.0, 15.0  # rad/s, and 1/s
DRAWS, WAYPOINTS = 50, 60  # poses that it may try, and at how many places it looks at the way to each


class Operator:
    """Moves arms as in freedrive, and publishes the markers."""

    def __init__(self, node: Node, world: SimWorld) -> None:
        self._world, self._plant = world, world.trial.plant
        # Apart, so that the poses do not depend on how many markers have been published.
        self._poses, self._noise = np.random.default_rng(world.task.settings.seed).spawn(2)
        self._robot, self._first = world.task.scene.robot, self._plant.commanded.copy()
        self._targets: dict[int, Floats] = {}
        self._markers = [node.create_publisher(PoseStamped, topic, 10) for topic in MARKERS[: len(self._robot.arms)]]

    def guide(self, arm: int) -> None:
        """Take this arm to another pose, on a way that touches nothing. Raises InputError if it finds none."""
        part, data = self._robot.slices[arm], copy.copy(self._plant.data)
        joints = np.array(arm_addresses(self._plant.model, self._robot)[0])[part]

        def contacts(angles: Floats) -> set[tuple[int, ...]]:
            data.qpos[joints] = angles
            mujoco.mj_kinematics(self._plant.model, data)
            mujoco.mj_collision(self._plant.model, data)
            return set(map(tuple, data.contact.geom.tolist()))

        present = contacts(start := self._plant.angles[part])
        for _ in range(DRAWS):
            target = np.clip(self._first[part] + self._poses.uniform(*REACH), *self._robot.arms[arm].ranges)
            if all(contacts(angles) <= present for angles in np.linspace(start, target, WAYPOINTS)):
                self._targets[arm] = target
                return
        raise InputError(f"the {self._robot.sides[arm]} arm has no room to be guided")

    def push(self) -> Floats:
        """(joints,) velocities for this tick, rad/s."""
        velocity = np.zeros(self._robot.joints)
        for arm, target in list(self._targets.items()):
            part = self._robot.slices[arm]
            wanted = GAIN * (target - self._plant.commanded[part])
            velocity[part] = wanted / max(1, abs(wanted).max() / SPEED)
            if abs(velocity[part]).max() < 1e-3:
                del self._targets[arm]
        return velocity

    def publish(self, now: float) -> None:
        """Each marker that has a listener, stamped with this ROS time."""
        for side, publisher in zip(self._robot.sides, self._markers, strict=True):
            if publisher.get_subscription_count():
                flange = self._plant.data.site(f"{side}_tool0")
                position = self._noise.normal(flange.xpos + flange.xmat.reshape(3, 3) @ MARKER, NOISE)
                frame, pose = in_trackers_frame(self._world.task.settings, Pose.at(position))
                publisher.publish(stamped(pose, now, frame))
