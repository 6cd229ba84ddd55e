"""Everything that a planner is told, cycle by cycle, in the form of prism_msgs/PlannerCycle: enough to plan again."""

import json
from typing import Any

import numpy as np

from prism_core.errors import InputError
from prism_core.observation import ArmState, Observation, Occupancy, StampedPose
from prism_core.plan import Plan
from prism_core.pose import Floats, Pose
from prism_core.robot.tools import GripperState, GripperStatus
from prism_planner.planner import Planner

FORMAT = 1
CALLS = ("reset", "begin", "begin_steps", "stop", "set_weights")
POSE_SIZE = 3 + 3 * 3  # the position, then the rotation matrix by rows


class Journal:
    """Stands between a node and its planner.

    Attributes:
        entries: The fields of the messages not yet taken. Plans and gripper states are dictionaries of theirs.
    """

    def __init__(self, planner: Planner) -> None:
        self._planner, self._number = planner, 0
        self._joint_names = planner.task.scene.robot.joint_names
        self._calls: list[list[Any]] = []
        self.entries: list[dict[str, Any]] = []

    def tell(self, method: str, *arguments: Any) -> None:
        """Call one of the planner's CALLS."""
        getattr(self._planner, method)(*arguments)
        self._calls.append([method, *arguments])

    def step(self, observation: Observation, running: Plan, latency_periods: int) -> Plan:
        """`Planner.step`, written down."""
        arms, objects = observation.arms, observation.objects
        entry = self._entry(["step"], running, latency_periods) | {
            "time": observation.time,
            "position": arms.position.tolist(),
            "velocity": arms.velocity.tolist(),
            "wrenches": arms.wrenches.ravel().tolist(),
            "grippers": [{"status": int(status), "opening": opening} for status, opening in arms.grippers],
            "object_names": list(objects),
            "object_times": [each.time for each in objects.values()],
            "object_poses": [value for each in objects.values() for value in _flat(each.pose)],
            "cloud_times": seen.times.tolist() if (seen := observation.occupancy) else [],
            "cloud_boxes": seen.boxes.ravel().tolist() if seen else [],
            "goal": _flat(observation.goal) if observation.goal else [],
        }
        self.entries.append(entry)  # a cycle that is refused has still taught the estimator something
        plan = self._planner.step(observation, running, latency_periods)
        entry["plan"] = [plan.message_fields(self._joint_names)]
        return plan

    def brake(self, running: Plan, tick: int, latency_periods: int) -> Plan:
        """`Planner.brake`, written down."""
        plan = self._planner.brake(running, tick, latency_periods)
        entry = self._entry(["brake", tick], running, latency_periods)
        self.entries.append(entry | {"plan": [plan.message_fields(self._joint_names)]})
        return plan

    def _entry(self, last_call: list[Any], running: Plan, latency_periods: int) -> dict[str, Any]:
        calls, self._calls, self._number = json.dumps([*self._calls, last_call]), [], self._number + 1
        fields = {"number": self._number, "calls": calls, "latency_periods": latency_periods}
        return fields | {"running": running.message_fields(self._joint_names), "grippers": [], "plan": []}


def plan_again(planner: Planner, cycle: Any) -> Plan | None:
    """Put one recorded cycle to a planner. None if it refuses."""
    *calls, last = json.loads(cycle.calls)
    for method, *arguments in calls:
        if method not in CALLS:
            raise InputError(f"cycle {cycle.number} holds the unknown call {method!r:.40}")
        getattr(planner, method)(*arguments)
    robot = planner.task.scene.robot
    running = Plan.from_message(cycle.running, robot.joint_names)
    if last[0] == "brake":
        return planner.brake(running, last[1], cycle.latency_periods)
    observation = observation_of(cycle, planner)
    try:
        return planner.step(observation, running, cycle.latency_periods)
    except InputError:
        return None


def observation_of(cycle: Any, planner: Planner) -> Observation:
    """What a recorded step was given."""
    grippers = tuple(GripperState(GripperStatus(each.status), each.opening) for each in cycle.grippers)
    wrenches = np.reshape(cycle.wrenches, (len(planner.task.scene.robot.arms), -1))
    arms = ArmState(np.array(cycle.position), np.array(cycle.velocity), wrenches, grippers)
    poses = map(_pose, np.reshape(cycle.object_poses, (-1, POSE_SIZE)))
    objects = dict(zip(cycle.object_names, map(StampedPose, cycle.object_times, poses), strict=True))
    times = np.array(getattr(cycle, "cloud_times", ()))  # bags of 0.2.0 lack them
    occupancy = Occupancy(times, np.reshape(cycle.cloud_boxes, (-1, 7))) if len(times) else None
    return Observation(cycle.time, arms, objects, _pose(cycle.goal) if len(cycle.goal) else None, occupancy)


def _flat(pose: Pose) -> list[float]:
    return [*pose.position.tolist(), *pose.rotation.ravel().tolist()]


def _pose(values: Floats) -> Pose:
    return Pose(np.array(values[:3]), np.array(values[3:]).reshape(3, 3))
