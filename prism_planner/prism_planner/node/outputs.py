"""All that the planner node publishes."""

import json

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from prism_msgs.msg import GripperState, JointVelocityPlan, PlannerCycle, PlannerStatus
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header, String
from visualization_msgs.msg import MarkerArray

from prism_core import __version__, ros_names
from prism_core.plan import Plan
from prism_core.pose import Floats, Pose
from prism_planner import journal
from prism_planner.node import markers
from prism_planner.planner import Planner


def latched(depth: int = 1) -> QoSProfile:
    """For a topic whose last messages reach a late subscriber."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Outputs:
    """The publishers. `task` is the name that the node was started with."""

    def __init__(self, node: Node, planner: Planner, task: str) -> None:
        self._node, self.planner, self._task = node, planner, task
        self._canvas = markers.Canvas()
        self._described: Planner | None = None
        self._plans = node.create_publisher(JointVelocityPlan, ros_names.PLAN, 4)
        self._faults = node.create_publisher(String, ros_names.FAULT, 4)
        self._statuses = node.create_publisher(PlannerStatus, ros_names.PLANNER_STATUS, 10)
        self._diagnostics = node.create_publisher(DiagnosticArray, ros_names.DIAGNOSTICS, 1)
        self._markers = node.create_publisher(MarkerArray, ros_names.MARKERS, 1)
        self._cycles = node.create_publisher(PlannerCycle, ros_names.CYCLE, latched(100))  # for a recorder that is late
        self._settings = node.create_publisher(String, ros_names.SETTINGS, latched())

    def settings(self) -> None:
        """Once for each planner. Call it when the hardware is known, since the limits depend on that."""
        planner, task = self.planner, self._task
        if planner is not self._described:
            made_with = {"format": journal.FORMAT, "version": __version__, "task": task, "backend": planner.backend}
            self._settings.publish(String(data=json.dumps(made_with | {"settings": planner.resolved_settings(task)})))
            self._described = planner

    def plan(self, plan: Plan) -> None:
        """Send it to the bridge."""
        self._plans.publish(JointVelocityPlan(**plan.message_fields(self.planner.task.scene.robot.joint_names)))

    def fault(self, reason: str) -> None:
        """Have the bridge brake the arms and latch."""
        self._faults.publish(String(data=reason))

    def cycles(self, written: journal.Journal, header: Header) -> None:
        """Publish the journal's entries, and empty it."""
        while written.entries:
            entry = written.entries.pop(0)
            entry["running"] = JointVelocityPlan(**entry["running"])
            entry["plan"] = [JointVelocityPlan(**each) for each in entry["plan"]]
            entry["grippers"] = [GripperState(**each) for each in entry["grippers"]]
            self._cycles.publish(PlannerCycle(header=header, **entry))

    def status(self, goal: Pose | None, **fields: object) -> None:
        """The planner's last step. `fields` are the further ones of prism_msgs/PlannerStatus."""
        status = self.planner.status
        message = PlannerStatus(
            phase=status.phase,
            distance_to_go=status.distance_to_go,
            terms=list(status.costs),
            costs=list(status.costs.values()),
            invalid_rollouts=status.invalid,
            braking=status.braking,
            plan_ms=1e3 * status.plan_s,
            rollout_ms=1e3 * status.rollout_s,
            **fields,
        )
        ros_names.write_pose(goal or Pose.at(), message.goal)
        self._statuses.publish(message)

    def diagnostics(self, activity: str, trouble: str | None) -> None:
        """A warning if there is `trouble`, else the activity."""
        status = self.planner.status
        figures = {"back end": self.planner.backend}
        if status.plan_s:
            figures["plan (ms)"] = f"{1e3 * status.plan_s:.1f}"
        values = [KeyValue(key=key, value=value) for key, value in figures.items()]
        level = DiagnosticStatus.WARN if trouble else DiagnosticStatus.OK
        entry = DiagnosticStatus(level=level, name="prism: planner", message=trouble or activity, values=values)
        self._diagnostics.publish(
            DiagnosticArray(header=Header(stamp=self._node.get_clock().now().to_msg()), status=[entry])
        )

    def markers(
        self, poses: dict[str, Pose], goal: Pose | None, plan: Plan | None, boxes: Floats | None, text: str
    ) -> None:
        """Draw the scene, if anyone looks."""
        if watchers := self._markers.get_subscription_count():
            self._markers.publish(
                self._canvas.changes(markers.draw(self.planner, poses, goal, plan, boxes, text), watchers)
            )
