"""Serves the RunTask action: while a goal runs, each cycle turns the newest observation into a plan."""

import logging
import os
import time
from dataclasses import dataclass, field

import rclpy
from geometry_msgs.msg import PoseStamped
from prism_msgs.action import RunTask
from prism_msgs.msg import BridgeState, SimEpisode
from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.node import Node
from rclpy.task import Future

from prism_core import process, ros_names
from prism_core.errors import InputError
from prism_core.plan import Plan
from prism_core.pose import Pose
from prism_core.safety.supervisor import NOT_ARMED, WATCH_TICKS
from prism_core.spline import MAX_LATENCY_PERIODS, PERIOD, TICK
from prism_planner.journal import Journal
from prism_planner.node.arms import Arms
from prism_planner.node.inputs import Inputs
from prism_planner.node.outputs import Outputs, latched
from prism_planner.node.pacer import Pacer
from prism_planner.node.weights import LiveWeights
from prism_planner.planner import Planner
from prism_planner.user_code import blamed

IDLE = 0.04  # s
SEEK = 1.0  # s; a bag that skips this much has been wound on
GOAL_AGE = 5.0  # s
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
    token: int | None = None
    listening: bool = False
    stopping: bool = False
    blind: bool = False
    failure: str | None = None


class PlannerNode(Node):
    def __init__(self) -> None:
        super().__init__("prism_planner")
        self._arms = Arms(self)
        self._task, settings = self._arms.task, self._arms.settings
        self.planner, self._made_with = Planner(self._task, settings), settings
        self.inputs = Inputs(self, self.planner.settings)
        self._run: Run | None = None
        self._episode: SimEpisode | None = None
        self._handled: BridgeState | None = None
        self._seed, self._runs = settings.seed, 0
        self._plan: Plan | None = None
        self._journal, self._outputs = Journal(self.planner), Outputs(self, self.planner, self._task)
        self._weights = LiveWeights(self, self.planner, self._journal)
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(0.2, self._show, clock=steady)
        self.create_timer(1.0, lambda: self._outputs.diagnostics(self._activity(), self.inputs.missing()), clock=steady)
        self.create_subscription(SimEpisode, ros_names.SIM_EPISODE, self._on_episode, latched())
        self.create_subscription(PoseStamped, ros_names.GOAL, self._on_goal, 1)
        ActionServer(self, RunTask, ros_names.RUN_TASK, self._execute, cancel_callback=lambda _: CancelResponse.ACCEPT)
        self.get_logger().info(f"ready for `{self.planner.task.name}` on the {self.planner.backend} back end")

    def work(self) -> None:
        """Plan, if a goal runs and it is time to."""
        run, state, last = self._run, self.inputs.state, self._handled
        if run is None:
            self.inputs.resynchronise()
        self.inputs.take_poses()
        missing = self.inputs.missing()
        if state and not (run and run.first_tick is not None):
            missing = self._follow_hardware(state) or missing or (self._episode_missing() if run else None)
        if run and time.monotonic() - run.heard > SILENCE and (missing or state is last):
            return self._finish(run, missing or "the bridge has fallen silent")
        if missing or state is None or state is last:
            return None
        self._handled = state
        if last and (state.tick < last.tick or ((state.tick - last.tick) * TICK > SEEK and self._following_a_bag())):
            return self._after_time_jump(run)
        if run is None:
            return None
        run.heard = time.monotonic()
        if not run.listening:  # this state may be older than the goal, and than an arming just before it
            run.listening = True
            return None
        if state.fault == NOT_ARMED and self._following_a_bag() and not run.handle.is_cancel_requested:
            return None  # a bag that has not yet come to the arming
        if state.fault:
            return self._finish(run, f"the arms are stopped: {state.fault}") if state.at_rest else None
        if run.token not in (None, state.plan.token):  # the stop itself was missed, by a planner that was frozen
            return self._finish(run, "the arms have been stopped and armed again")
        run.token = state.plan.token
        if run.handle.is_cancel_requested:
            self._stop(run, "cancelled")
        if run.stopping and run.first_tick is None:  # a cycle would begin the job
            return self._finish(run) if state.at_rest else None
        if run.pacer.due(state.tick, state.received_id, state.received_tick):
            if run.stopping and state.at_rest and (run.blind or self.planner.status.settled):
                return self._finish(run)
            self._cycle(run, state)
            self._outputs.cycles(self._journal, state.header)
        return None

    def _follow_hardware(self, state: BridgeState) -> str | None:
        """Have the planner that suits the bridge's arms. Returns what must come first, or None."""
        if missing := self._arms.follow(state, self._following_a_bag()):
            return missing
        if self._arms.settings == self._made_with:
            self._outputs.settings()
            return None
        self.get_logger().info(f"the bridge drives `{self._arms.hardware}`: taking the limits that apply there")
        self._made_with, self._seed = self._arms.settings, self._arms.settings.seed
        self.planner = self._outputs.planner = Planner(self._task, self._made_with)
        self._journal = Journal(self.planner)
        self._weights.hand_over(self._journal)
        if self._run:
            self._run.heard = time.monotonic()
        return "the bridge's state is older than the planner"

    def _after_time_jump(self, run: Run | None) -> None:
        """A new bridge, or a bag that has looped or been wound on: nothing that was known still holds."""
        self._journal.tell("reset", self._seed)
        self.inputs.forget()
        if run and self._following_a_bag() and not run.stopping:
            run.first_tick, run.token, run.pacer = None, None, Pacer(self.planner.settings.planner.latency_periods)
        elif run:
            self._finish(run, "the bridge's clock jumped")

    def slack(self) -> float:
        """Seconds for which no message matters. Taking each as it comes would cost a quarter of a core."""
        run, state = self._run, self.inputs.state
        if run is None or state is None:
            return IDLE
        seen_ago = time.monotonic() - run.heard
        return min(max(0, (run.pacer.ticks_to_wait(state.tick) - WATCH_TICKS) * TICK - seen_ago), 2 * PERIOD)

    def _cycle(self, run: Run, state: BridgeState) -> None:
        planner, running = self.planner, Plan.from_message(state.plan)
        latency = run.pacer.latency_periods(state.tick, running)
        try:
            if run.first_tick is None:
                self._begin(run, state)
            plan = self._journal.step(self.inputs.observation(running, self._goal_of(run)), running, latency)
        except InputError as error:
            self._stop(run, str(error))
            run.blind = True  # so no back-off can be planned
            if state.at_rest:
                return
            self._outputs.fault(str(error))
            plan = self._journal.brake(running, state.tick, latency)
        self._outputs.plan(plan)
        self._plan = plan
        run.pacer.sent(plan, state.tick)

        status, limit = planner.status, planner.task.parameters.time_limit_s
        if status.failure and status.blind and not run.stopping:
            self._outputs.fault(status.failure)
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
        if not self._following_a_bag():
            self._arms.check(task)
        if episode and episode.task != task.name:
            raise InputError(f"the simulation runs `{episode.task}`, and this planner was started for `{task.name}`")
        if episode and episode.seed != self._seed:  # the seed draws the obstacles too
            self._seed = episode.seed
            self._journal.tell("reset", episode.seed)
        self._journal.tell("begin", run.task)
        if run.goal is None and task.parameters.goal:
            run.goal = task.parameters.goal.pose
        if run.goal is None and run.task == task.name and not episode:
            raise InputError("there is no default goal on hardware: send one, or set task.goal")
        run.first_tick = state.tick
        self._runs += 1

    def _following_a_bag(self) -> bool:
        """Only then may a run outlast a stop. With a live bridge, arming alone must never set the arms moving."""
        return self.get_parameter("use_sim_time").value and not self.count_services(ros_names.ARM)

    def _episode_missing(self) -> str | None:
        simulated = self.inputs.state and self.inputs.state.simulated
        return f"nothing has come on {ros_names.SIM_EPISODE}" if simulated and not self._episode else None

    def _goal_of(self, run: Run) -> Pose | None:
        return run.goal or (ros_names.read_pose(self._episode.goal.pose) if self._episode else None)

    def _stop(self, run: Run, failure: str | None) -> None:
        if not run.stopping:
            run.stopping, run.failure = True, failure
            self._journal.tell("stop")

    def _finish(self, run: Run, failure: str | None = None) -> None:
        # A fault of the planner's comes before whatever followed it: a cancel, the time limit, the bridge's stop.
        fault = self.planner.status.fault if run.first_tick is not None else None
        run.failure, self._run = _in_one_line(fault, run.failure, failure), None
        if run.first_tick is not None:
            self._publish_status(run, 0)
        run.finished.set_result(run.failure or "")

    def _publish_status(self, run: Run, latency: int) -> None:
        assert self.inputs.state
        self._outputs.status(
            self._goal_of(run),
            header=self.inputs.state.header,
            run=self._runs,
            task=run.task,
            failure=run.failure or "",
            goal_given=run.goal is not None,
            latency_periods=latency,
        )

    def _activity(self) -> str:
        run = self._run
        return f"{run.task}: {'stopping' if run.stopping else self.planner.status.phase}" if run else "idle"

    def _show(self) -> None:
        run = self._run
        goal = self._goal_of(run) if run and run.task == self.planner.task.name else None
        self._outputs.markers(self.inputs.poses(), goal, self._plan if run else None, self._activity())

    async def _execute(self, handle: ServerGoalHandle) -> RunTask.Result:
        # Every goal is accepted, since a rejection could not say why.
        try:
            if self._run:
                raise InputError(f"`{self._run.task}` is running: cancel it first")
            goal = self._checked(handle.request.goal) if ros_names.states_a_pose(handle.request.goal) else None
            pacer = Pacer(self.planner.settings.planner.latency_periods)
            self._run = run = Run(handle, self.planner.job_named(handle.request.task or self._task), goal, pacer)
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
            state, stamp = self.inputs.state, ros_names.seconds(message.header.stamp)
            if state and stamp and ros_names.seconds(state.header.stamp) - stamp > GOAL_AGE:
                raise InputError("its stamp is old: is a bag playing?")
            self._run.goal = self._checked(message)
        except InputError as error:
            self.get_logger().error(f"{ros_names.GOAL} ignored: {error}")

    def _on_episode(self, message: SimEpisode) -> None:
        self._episode = message

    def _checked(self, goal: PoseStamped) -> Pose:
        pose = ros_names.read_stamped_pose(goal, self.planner.settings)
        with blamed():
            self.planner.task.check_goal_in(self.planner.layout, pose)
        return pose


def _in_one_line(*reasons: str | None) -> str | None:
    """In order, less those that another one quotes."""
    given = list(dict.fromkeys(filter(None, reasons)))
    return "; ".join(each for each in given if sum(each in other for other in given) == 1) or None


def main() -> None:
    os.nice(5)  # on a shared host the bridge comes first: a late plan is harmless, a late command is a fault
    logging.basicConfig(format="%(message)s")
    logging.getLogger("prism_planner").setLevel(logging.INFO)
    with process.running(rclpy):
        node, executor = PlannerNode(), SingleThreadedExecutor()
        executor.add_node(node)
        ending = process.settle_in()
        while not ending():  # the last plan ends at rest
            process.spin_until_idle(executor, TimeoutException, patience=0.1)
            node.work()
            time.sleep(node.slack())
