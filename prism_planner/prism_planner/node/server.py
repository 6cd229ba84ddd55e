"""The planner node: serves the two actions, takes moved goals, and shows what it does."""

import logging
import os
import time
from collections.abc import Callable
from typing import Any

import rclpy
from geometry_msgs.msg import PoseStamped
from prism_msgs.action import RunSteps, RunTask
from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.node import Node
from rclpy.task import Future

from prism_core import process, ros_names
from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_planner.node.run import Run
from prism_planner.node.runner import Runner
from prism_planner.user_code import blamed

TF_PATIENCE = 8  # pictures, of 0.2 s
GOAL_AGE, TF_AGE = 5.0, 0.5  # s: of a goal, and from its stamp to the nearest transform of its frame


class PlannerNode(Node):
    """Checks what users ask for, and hands it to its `runner`."""

    def __init__(self) -> None:
        super().__init__("prism_planner")
        self.runner, self._waiting = Runner(self), list[Future]()
        steady, planner = Clock(clock_type=ClockType.STEADY_TIME), self.runner.planner
        self.create_timer(0.2, self._show, clock=steady)
        self.create_timer(1.0, self._diagnose, clock=steady)
        self.create_subscription(PoseStamped, ros_names.GOAL, self._on_goal, 1)
        for action in (RunTask, ros_names.RUN_TASK, self._run_task), (RunSteps, ros_names.RUN_STEPS, self._run_steps):
            ActionServer(self, *action, cancel_callback=lambda _: CancelResponse.ACCEPT)
        self.get_logger().info(f"ready for `{planner.task.name}` on the {planner.backend} back end")

    async def _run_task(self, handle: ServerGoalHandle) -> RunTask.Result:
        def start() -> Run:
            goal = handle.request.goal
            return self.runner.start(handle, self._checked(goal) if ros_names.states_a_pose(goal) else None)

        if frame := handle.request.goal.header.frame_id:
            await self._transform_to(frame)
        return RunTask.Result(**await self._serve(handle, start))

    async def _run_steps(self, handle: ServerGoalHandle) -> RunSteps.Result:
        return RunSteps.Result(**await self._serve(handle, lambda: self.runner.start_steps(handle)))

    async def _transform_to(self, frame: str) -> None:
        """A goal may come just before the first transform of its frame."""
        for _ in range(TF_PATIENCE):
            try:
                self.runner.inputs.frames.newest(frame)
                return
            except InputError:
                self._waiting.append(shown := Future())
                await shown

    async def _serve(self, handle: ServerGoalHandle, start: Callable[[], Run]) -> dict[str, Any]:
        # Every goal is accepted, since a rejection could not say why.
        try:
            if self.runner.run:
                raise InputError(f"`{self.runner.run.job}` is running: cancel it first")
            failure = await start().finished
        except InputError as error:
            failure = str(error)
        if not failure:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            self.get_logger().error(failure)
            handle.abort()
        return {"success": not failure, "reason": failure or "done"}

    def _on_goal(self, message: PoseStamped) -> None:
        run, state = self.runner.run, self.runner.inputs.state
        try:
            if run is None:
                raise InputError("no task is running")
            stamp = ros_names.seconds(message.header.stamp)
            if state and stamp and ros_names.seconds(state.header.stamp) - stamp > GOAL_AGE:
                raise InputError("its stamp is old: is a bag playing?")
            run.goal = self._checked(message)
        except InputError as error:
            self.get_logger().error(f"{ros_names.GOAL} ignored: {error}")

    def _checked(self, goal: PoseStamped) -> Pose:
        planner = self.runner.planner
        state, stamp = self.runner.inputs.state, ros_names.seconds(goal.header.stamp)
        if state and not stamp:  # it is meant as of now, so a transform that has stopped coming must not place it
            goal.header.stamp = state.header.stamp
        pose = self.runner.inputs.frames.pose_of(goal, TF_AGE)
        with blamed():
            planner.task.check_goal_in(planner.known, pose)
        return pose

    def _activity(self) -> str:
        run = self.runner.run
        return f"{run.job}: {'stopping' if run.stopping else self.runner.planner.status.phase}" if run else "idle"

    def _diagnose(self) -> None:
        self.runner.outputs.diagnostics(self._activity(), self.runner.inputs.missing())

    def _show(self) -> None:
        while self._waiting:
            self._waiting.pop().set_result(None)
        runner, run = self.runner, self.runner.run
        goal = runner.goal_of(run) if run and run.job == runner.planner.task.name else None
        runner.outputs.markers(
            runner.inputs.poses(), goal, runner.plan if run else None, runner.inputs.clouds.boxes, self._activity()
        )


def main() -> None:
    """Run the node until it is told to end."""
    os.nice(5)  # on a shared host the bridge comes first: a late plan is harmless, a late command is a fault
    logging.basicConfig(format="%(message)s")
    logging.getLogger("prism_planner").setLevel(logging.INFO)
    with process.running(rclpy):
        node, executor = PlannerNode(), SingleThreadedExecutor()
        executor.add_node(node)
        ending = process.settle_in()
        while not ending():  # the last plan ends at rest
            process.spin_until_idle(executor, TimeoutException, patience=0.1)
            node.runner.work()
            node.runner.inputs.take_clouds()
            time.sleep(node.runner.slack())
