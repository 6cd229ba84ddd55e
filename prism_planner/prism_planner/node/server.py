"""Serves the RunTask action: while a goal runs, each cycle turns the newest observation into a plan."""

import logging
import signal
import sys
import time
from dataclasses import dataclass, field

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from prism_core import ros_names
from prism_core.errors import InputError
from prism_core.plan import Plan
from prism_core.pose import Pose
from prism_core.spline import MAX_LATENCY_PERIODS, PERIOD, TICK
from prism_msgs.action import RunTask
from prism_msgs.msg import BridgeState, JointVelocityPlan, PlannerStatus, SimEpisode
from prism_planner.node.inputs import Inputs
from prism_planner.node.pacer import Pacer
from prism_planner.planner import Planner

SILENCE = 5.0  # s of wall time with no usable input, after which a run is given up


@dataclass
class Run:
    """One goal of the action. It ends when the arms are at rest, with `failure` or else in success."""

    handle: ServerGoalHandle
    task: str
    goal: Pose | None
    pacer: Pacer
    finished: Future = field(default_factory=Future)
    heard: float = field(default_factory=time.monotonic)
    first_tick: int | None = None
    stopping: bool = False
    failure: str | None = None


class PlannerNode(Node):
    def __init__(self) -> None:
        super().__init__("prism_planner")
        self._task, settings = ros_names.task_and_settings(self)
        self.planner = Planner(self._task, settings)
        self.inputs = Inputs(self, self.planner.settings)
        self._run: Run | None = None
        self._episode: SimEpisode | None = None
        self._handled: BridgeState | None = None
        self._seed, self._runs = settings.seed, 0
        self._plans = self.create_publisher(JointVelocityPlan, ros_names.PLAN, 4)
        self._statuses = self.create_publisher(PlannerStatus, ros_names.PLANNER_STATUS, 10)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_subscription(SimEpisode, ros_names.SIM_EPISODE, self._on_episode, latched)
        self.create_subscription(PoseStamped, ros_names.GOAL, self._on_goal, 1)
        ActionServer(self, RunTask, ros_names.RUN_TASK, self._execute, cancel_callback=lambda _: CancelResponse.ACCEPT)
        self.get_logger().info(f"ready for `{self.planner.task.name}` on the {self.planner.backend} back end")

    def work(self) -> None:
        """Plan, if a goal runs and it is time to."""
        run, state, last = self._run, self.inputs.state, self._handled
        missing = self.inputs.missing() or (self._episode_missing() if run and run.first_tick is None else None)
        if run and time.monotonic() - run.heard > SILENCE and (missing or state is last):
            return self._finish(run, missing or "the bridge has fallen silent")
        if missing or state is None or state is last:
            return None
        self._handled = state
        if last and state.tick < last.tick:  # a new bridge, or a bag that has begun again
            self.planner.reset(self._seed)
            return self._finish(run, "the bridge's clock jumped back") if run else None
        if run is None:
            return None
        run.heard = time.monotonic()
        if state.fault:
            return self._finish(run, f"the arms are stopped: {state.fault}")
        if run.handle.is_cancel_requested:
            self._stop(run, "cancelled")
        if run.pacer.due(state.tick, state.received_id, state.received_tick):
            return self._finish(run) if run.stopping and state.at_rest else self._cycle(run, state)
        return None

    def _cycle(self, run: Run, state: BridgeState) -> None:
        planner, running = self.planner, Plan.from_message(state.plan)
        latency = run.pacer.latency_periods(state.tick, running)
        try:
            if run.first_tick is None:
                self._begin(run, state)
            plan = planner.step(self.inputs.observation(running, self._goal_of(run)), running, latency)
        except InputError as error:
            self._stop(run, str(error))
            if state.at_rest:
                return
            plan = planner.brake(running, state.tick, latency)
        self._plans.publish(JointVelocityPlan(**plan.message_fields()))
        run.pacer.sent(plan, state.tick)

        status, limit = planner.status, planner.task.parameters.time_limit_s
        if status.failure or status.done:
            self._stop(run, status.failure)
        elif run.first_tick is not None and (state.tick - run.first_tick) * TICK > limit:
            self._stop(run, f"time limit: not done in {limit:g} s")
        elif run.pacer.too_slow:
            self._stop(run, f"too slow: plans take over {MAX_LATENCY_PERIODS * PERIOD:g} s to reach the bridge")
        self._publish_status(run, latency)
        run.handle.publish_feedback(RunTask.Feedback(phase=status.phase, distance_to_go=status.distance_to_go))

    def _begin(self, run: Run, state: BridgeState) -> None:
        episode, task = self._episode if state.simulated else None, self.planner.task
        if episode and episode.task != task.name:
            raise InputError(f"the simulation runs `{episode.task}`, and this planner was started for `{task.name}`")
        if episode and episode.seed != self._seed:  # the seed draws the obstacles too
            self._seed = episode.seed
            self.planner.reset(episode.seed)
        self.planner.begin(run.task)
        if run.goal is None and task.parameters.goal:
            run.goal = task.parameters.goal.pose
        if run.goal is None and run.task == task.name and not episode:
            raise InputError("there is no default goal on hardware: send one, or set task.goal")
        run.first_tick = state.tick
        self._runs += 1

    def _episode_missing(self) -> str | None:
        simulated = self.inputs.state and self.inputs.state.simulated
        return f"nothing has come on {ros_names.SIM_EPISODE}" if simulated and not self._episode else None

    def _goal_of(self, run: Run) -> Pose | None:
        return run.goal or (ros_names.read_pose(self._episode.goal.pose) if self._episode else None)

    def _stop(self, run: Run, failure: str | None) -> None:
        if not run.stopping:
            run.stopping, run.failure = True, failure
            self.planner.stop()

    def _finish(self, run: Run, failure: str | None = None) -> None:
        run.failure, self._run = failure or run.failure, None
        if run.first_tick is not None:
            self._publish_status(run, 0)
        run.finished.set_result(run.failure or "")

    def _publish_status(self, run: Run, latency: int) -> None:
        status = self.planner.status
        message = PlannerStatus(
            run=self._runs,
            task=run.task,
            phase=status.phase,
            failure=run.failure or "",
            distance_to_go=status.distance_to_go,
            goal_given=run.goal is not None,
            terms=list(status.costs),
            costs=list(status.costs.values()),
            invalid_rollouts=status.invalid,
            braking=status.braking,
            plan_ms=1e3 * status.plan_s,
            rollout_ms=1e3 * status.rollout_s,
            latency_periods=latency,
        )
        assert self.inputs.state
        message.header = self.inputs.state.header
        ros_names.write_pose(self._goal_of(run) or Pose.at(), message.goal)
        self._statuses.publish(message)

    async def _execute(self, handle: ServerGoalHandle) -> RunTask.Result:
        # Every goal is accepted, since a rejection could not say why.
        try:
            if self._run:
                raise InputError(f"`{self._run.task}` is running: cancel it first")
            goal = self._checked(handle.request.goal) if handle.request.goal.header.frame_id else None
            pacer = Pacer(self.planner.settings.planner.latency_periods)
            self._run = run = Run(handle, handle.request.task or self._task, goal, pacer)
            failure = await run.finished
        except InputError as error:
            failure = str(error)
        if not failure:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            self.get_logger().error(failure)
            handle.abort()
        return RunTask.Result(success=not failure, reason=failure or "done")

    def _on_goal(self, message: PoseStamped) -> None:
        try:
            if self._run is None:
                raise InputError("no task is running")
            self._run.goal = self._checked(message)
        except InputError as error:
            self.get_logger().error(f"{ros_names.GOAL} ignored: {error}")

    def _on_episode(self, message: SimEpisode) -> None:
        self._episode = message

    def _checked(self, goal: PoseStamped) -> Pose:
        pose = ros_names.read_stamped_pose(goal)
        self.planner.task.check_goal(pose, self.planner.layout.start)
        return pose


def main() -> None:
    ros_names.keep_discovery_on_this_host()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("prism_planner").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node, executor = PlannerNode(), SingleThreadedExecutor()
        executor.add_node(node)
        while True:
            # Messages pile up during a plan. Take them all, so that the next one starts from the newest.
            for attempt in range(50):
                before = node.inputs.received
                executor.spin_once(timeout_sec=0 if attempt else 0.1)
                if node.inputs.received == before:
                    break
            node.work()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        pass  # the last plan ends at rest
    finally:
        rclpy.try_shutdown()
