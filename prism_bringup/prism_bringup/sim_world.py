"""The simulated world's own side in ROS: object poses, any camera, the seed's goal, and the verdict on each run."""

from collections.abc import Callable

from geometry_msgs.msg import PoseStamped, Transform, TransformStamped, Vector3
from prism_msgs.msg import PlannerStatus, SimEpisode, Verdict
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from tf2_msgs.msg import TFMessage

from prism_bringup.sim_camera import SimCamera
from prism_core import ros_names
from prism_core.pose import Pose
from prism_core.pose_stream import marker_pose
from prism_core.safety import commissioning
from prism_core.settings_file import read_steps
from prism_planner.guide.reachability import Reachability
from prism_planner.tasks.jobs import jobs_of
from prism_planner.tasks.registry import load_task
from prism_planner.world.trial import Trial


class SimWorld:
    """Sets a trial up from the node's parameters. It judges each run that the planner reports to have begun.

    Attributes:
        spoil: Changes or drops each pose before it is sent, for rehearsing faults.
    """

    def __init__(self, node: Node, hardware: str = "emulated") -> None:
        name, stated = ros_names.task_and_stated(node)
        settings = commissioning.settings_for(hardware, stated)
        self.task = task = load_task(name, settings)
        layout, survey = task.layout(settings.seed), Reachability(task.scene, task.limits)
        self.trial = Trial(task, settings.seed, layout, task.home(layout, survey), survey)
        self._node, self._jobs = node, jobs_of(task)
        self.spoil: Callable[[PoseStamped], PoseStamped | None] = lambda message: message
        self._run: PlannerStatus | None = None
        self._announced: dict[str, object] = {}
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._episodes = node.create_publisher(SimEpisode, ros_names.SIM_EPISODE, latched)
        self._verdicts = node.create_publisher(Verdict, ros_names.SIM_VERDICT, latched)
        topics = ros_names.pose_topics(settings, self.trial.object_names)
        self._poses = {name: node.create_publisher(PoseStamped, topic, 10) for name, topic in topics.items()}
        self._frames = node.create_publisher(TFMessage, ros_names.TF, 10)
        self._camera = self.trial.camera and SimCamera(node, self.trial.camera, settings.clouds[0].topic)
        node.create_subscription(PlannerStatus, ros_names.PLANNER_STATUS, self._on_status, 10)

    def publish(self, now: float) -> None:
        """Whatever is new. `now` is the ROS time of the trial's present tick."""
        trial = self.trial
        for name, seen in trial.sensors.objects.items():
            stamp = now + seen.time - trial.time
            if self._is_new(f"pose/{name}", seen):
                frame, marker = marker_pose(self.task.settings, name, seen.pose)
                if message := self.spoil(stamped(marker, stamp, frame)):
                    self._send(name, message)
        if self._camera:
            self._camera.film(trial.plant, now)
        if self._is_new("goal", trial.goal):
            seed = self.task.settings.seed
            self._episodes.publish(SimEpisode(task=self.task.name, seed=seed, goal=stamped(trial.goal, now)))
        if trial.verdict and self._run and self._is_new("verdict", trial.verdict):
            failure, seconds = trial.verdict
            self._node.get_logger().info(f"verdict on `{self._run.task}`: {failure or 'success'}, at {seconds:.2f} s")
            verdict = Verdict(task=self._run.task, success=not failure, failure=failure or "", task_time_s=seconds)
            verdict.peak_force_n, verdict.limit_use = trial.judge.peak_force, trial.limit_use
            self._verdicts.publish(verdict)

    def _send(self, name: str, message: PoseStamped) -> None:
        if not (child := self.task.settings.pose_source(name).frame):
            return self._poses[name].publish(message)
        at, turn = message.pose.position, message.pose.orientation
        transform = Transform(translation=Vector3(x=at.x, y=at.y, z=at.z), rotation=turn)
        sent = TransformStamped(header=message.header, child_frame_id=child, transform=transform)
        return self._frames.publish(TFMessage(transforms=[sent]))

    def _is_new(self, key: str, value: object) -> bool:
        before, self._announced[key] = self._announced.get(key), value
        return value is not before

    def _on_status(self, status: PlannerStatus) -> None:
        if status.task not in self._jobs and not status.steps:
            return
        if self._run is None or status.run != self._run.run:
            self.trial.begin(self.task.job_for(read_steps(status.steps)) if status.steps else self._jobs[status.task])
        self._run = status
        self.trial.given_goal = ros_names.read_pose(status.goal) if status.goal_given else None
        if status.failure:
            self.trial.fail(status.failure)


def stamped(pose: Pose, seconds: float, frame: str = ros_names.FRAME) -> PoseStamped:
    """As a message, at `seconds` of ROS time."""
    message = PoseStamped()
    message.header.frame_id = frame
    message.header.stamp = Time(nanoseconds=round(1e9 * seconds)).to_msg()
    ros_names.write_pose(pose, message.pose)
    return message
