"""Takes a run from start to rest: each cycle turns the newest observation into a plan."""

import time

from prism_msgs.action import RunSteps, RunTask
from prism_msgs.msg import BridgeState, SimEpisode
from rclpy.action.server import ServerGoalHandle
from rclpy.node import Node

from prism_core import ros_names
from prism_core.errors import InputError
from prism_core.plan import Plan
from prism_core.pose import Pose
from prism_core.safety.supervisor import NOT_ARMED, WATCH_TICKS
from prism_core.settings_file import read_steps
from prism_core.spline import MAX_LATENCY_PERIODS, PERIOD, TICK
from prism_planner.journal import Journal
from prism_planner.node.hardware import Hardware
from prism_planner.node.inputs import Inputs
from prism_planner.node.outputs import Outputs, latched
from prism_planner.node.pacer import Pacer
from prism_planner.node.run import Run, in_one_line
from prism_planner.node.weights import LiveWeights
from prism_planner.planner import Planner
from prism_planner.tasks.jobs import SENT

IDLE = 0.04  # s
SEEK = 1.0  # s; a bag that skips this much has been wound on
SILENCE = 5.0  # s of wall time with no usable input, after which a run is given up


class Runner:
    """Owns the planner, and decides when it begins, plans and stops.

    Attributes:
        run: The goal being served, if any.
        plan: The last one sent.
    """

    def __init__(self, node: Node) -> None:
        self._node, self._hardware = node, Hardware(node)
        task, settings = self._hardware.task, self._hardware.settings
        self.planner, self._made_with = Planner(task, settings), settings
        self.inputs, self.outputs = Inputs(node, self.planner), Outputs(node, self.planner, task)
        self.run: Run | None = None
        self.plan: Plan | None = None
        self._episode: SimEpisode | None = None
        self._handled: BridgeState | None = None
        self._seed, self._runs = settings.seed, 0
        self._journal = Journal(self.planner)
        self._weights = LiveWeights(node, self.planner, self._journal)
        node.create_subscription(SimEpisode, ros_names.SIM_EPISODE, self._on_episode, latched())

    def start(self, handle: ServerGoalHandle, goal: Pose | None) -> Run:
        """Serve this goal of the action from the next `work` on. No other may be running."""
        if (job := self.planner.job_named(handle.request.task or self._hardware.task)) == SENT:
            raise InputError(f"steps go to {ros_names.RUN_STEPS}")
        self.run = Run(handle, job, goal, self._new_pacer())
        return self.run

    def start_steps(self, handle: ServerGoalHandle) -> Run:
        """The same for steps. Raises InputError for those that the scene rules out."""
        self.planner.task.job_for(read_steps(handle.request.steps))
        self.run = Run(handle, SENT, None, self._new_pacer(), handle.request.steps)
        return self.run

    def work(self) -> None:
        """Plan, if a goal runs and it is time to."""
        run, state, last = self.run, self.inputs.state, self._handled
        if run is None:
            self.inputs.resynchronise()
        self.inputs.take_poses()
        missing = self.inputs.missing()
        if state and not (run and run.begun):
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
        if run.stopping and not run.begun:  # a cycle would begin the job
            return self._finish(run) if state.at_rest else None
        if run.pacer.due(state.tick, state.received_id, state.received_tick):
            if run.stopping and state.at_rest and (run.blind or self.planner.status.settled):
                return self._finish(run)
            self._cycle(run, state)
            self.outputs.cycles(self._journal, state.header)
        return None

    def slack(self) -> float:
        """Seconds for which no message matters. Taking each as it comes would cost a quarter of a core."""
        run, state = self.run, self.inputs.state
        if run is None or state is None:
            return IDLE
        seen_ago = time.monotonic() - run.heard
        return min(max(0, (run.pacer.ticks_to_wait(state.tick) - WATCH_TICKS) * TICK - seen_ago), 2 * PERIOD)

    def goal_of(self, run: Run) -> Pose | None:
        """The run's own goal, or else the simulation's."""
        return run.goal or (ros_names.read_pose(self._episode.goal.pose) if self._episode else None)

    def _follow_hardware(self, state: BridgeState) -> str | None:
        """Have the planner that suits the bridge's arms. Returns what must come first, or None."""
        if missing := self._hardware.follow(state, self._following_a_bag()):
            return missing
        if self._hardware.settings == self._made_with:
            self.outputs.settings()
            return None
        self._node.get_logger().info(f"the bridge drives `{self._hardware.kind}`: taking the limits that apply there")
        self._made_with, self._seed = self._hardware.settings, self._hardware.settings.seed
        self.planner = self.outputs.planner = Planner(self._hardware.task, self._made_with)
        self._journal = Journal(self.planner)
        self._weights.hand_over(self._journal)
        if self.run:
            self.run.heard = time.monotonic()
        return "the bridge's state is older than the planner"

    def _after_time_jump(self, run: Run | None) -> None:
        """A new bridge, or a bag that has looped or been wound on: nothing that was known still holds."""
        self._journal.tell("reset", self._seed)
        self.inputs.forget()
        self.inputs.clouds.restart(self.planner)
        if run and self._following_a_bag() and not run.stopping:
            run.first_tick, run.token, run.pacer = None, None, self._new_pacer()
        elif run:
            self._finish(run, "the bridge's clock jumped")

    def _cycle(self, run: Run, state: BridgeState) -> None:
        planner = self.planner
        running = Plan.from_message(state.plan, planner.task.scene.robot.joint_names)
        latency = run.pacer.latency_periods(state.tick, running)
        try:
            if not run.begun:
                self._begin(run, state)
            plan = self._journal.step(self.inputs.observation(running, self.goal_of(run)), running, latency)
        except InputError as error:
            self._stop(run, str(error))
            run.blind = True  # so no back-off can be planned
            if state.at_rest:
                return
            self.outputs.fault(str(error))
            plan = self._journal.brake(running, state.tick, latency)
        self.outputs.plan(plan)
        self.plan = plan
        run.pacer.sent(plan, state.tick)

        status, limit = planner.status, planner.time_limit
        if status.failure and status.blind and not run.stopping:
            self.outputs.fault(status.failure)
        if status.failure or status.done:
            self._stop(run, status.failure)
        elif run.first_tick is not None and (state.tick - run.first_tick) * TICK > limit:
            self._stop(run, f"time limit: not done in {limit:g} s")
        elif run.pacer.too_slow:
            self._stop(run, f"too slow: plans take over {MAX_LATENCY_PERIODS * PERIOD:g} s to reach the bridge")
        self._publish_status(run, latency)
        feedback = RunSteps.Feedback(step=status.step) if run.steps else RunTask.Feedback()
        feedback.phase, feedback.distance_to_go = status.phase, float(status.distance_to_go)
        run.handle.publish_feedback(feedback)

    def _begin(self, run: Run, state: BridgeState) -> None:
        episode, task = self._episode if state.simulated else None, self.planner.task
        if not self._following_a_bag():
            self._hardware.check(task)
        if episode and episode.task != task.name:
            raise InputError(f"the simulation runs `{episode.task}`, and this planner was started for `{task.name}`")
        if episode and episode.seed != self._seed:  # the seed draws the obstacles too
            self._seed = episode.seed
            self._journal.tell("reset", episode.seed)
        self._journal.tell(*(("begin_steps", read_steps(run.steps)) if run.steps else ("begin", run.job)))
        if run.goal is None and task.parameters.goal:
            run.goal = task.parameters.goal.pose
        if run.goal is None and run.job == task.name and task.has_goal and not episode:
            raise InputError("there is no default goal on hardware: send one, or set task.goal")
        run.first_tick = state.tick
        self._runs += 1

    def _following_a_bag(self) -> bool:
        """Only then may a run outlast a stop. With a live bridge, arming alone must never set the arms moving."""
        return self._node.get_parameter("use_sim_time").value and not self._node.count_services(ros_names.ARM)

    def _episode_missing(self) -> str | None:
        simulated = self.inputs.state and self.inputs.state.simulated
        return f"nothing has come on {ros_names.SIM_EPISODE}" if simulated and not self._episode else None

    def _stop(self, run: Run, failure: str | None) -> None:
        if not run.stopping:
            run.stopping, run.failure = True, failure
            self._journal.tell("stop")

    def _finish(self, run: Run, failure: str | None = None) -> None:
        # A fault of the planner's comes before whatever followed it: a cancel, the time limit, the bridge's stop.
        fault = self.planner.status.fault if run.begun else None
        run.failure, self.run = in_one_line(fault, run.failure, failure), None
        if run.begun:
            self._publish_status(run, 0)
        run.finished.set_result(run.failure or "")

    def _publish_status(self, run: Run, latency: int) -> None:
        assert self.inputs.state
        self.outputs.status(
            self.goal_of(run),
            header=self.inputs.state.header,
            run=self._runs,
            task=run.job,
            steps=run.steps,
            failure=run.failure or "",
            goal_given=run.goal is not None,
            latency_periods=latency,
        )

    def _new_pacer(self) -> Pacer:
        return Pacer(self.planner.settings.planner.latency_periods)

    def _on_episode(self, message: SimEpisode) -> None:
        self._episode = message
