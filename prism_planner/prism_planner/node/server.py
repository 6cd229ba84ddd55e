"""The planner node: serves the RunTask action, takes moved goals, and shows what it does."""

import logging
import os
import time

import rclpy
from geometry_msgs.msg import PoseStamped
from prism_msgs.action import RunTask
from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.node import Node

from prism_core import process, ros_names
from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_planner.node.runner import Runner
from prism_planner.user_code import blamed

GOAL_AGE = 5.0  # s


class PlannerNode(Node):
    """Checks what users ask for, and hands it to its `runner`."""

    def __init__(self) -> None:
        super().__init__("prism_planner")
        self.runner = Runner(self)
        steady, planner = Clock(clock_type=ClockType.STEADY_TIME), self.runner.planner
        self.create_timer(0.2, self._show, clock=steady)
        self.create_timer(1.0, self._diagnose, clock=steady)
        self.create_subscription(PoseStamped, ros_names.GOAL, self._on_goal, 1)
        ActionServer(self, RunTask, ros_names.RUN_TASK, self._execute, cancel_callback=lambda _: CancelResponse.ACCEPT)
        self.get_logger().info(f"ready for `{planner.task.name}` on the {planner.backend} back end")

    async def _execute(self, handle: ServerGoalHandle) -> RunTask.Result:
        # Every goal is accepted, since a rejection could not say why.
        try:
            if self.runner.run:
                raise InputError(f"`{self.runner.run.job}` is running: cancel it first")
            goal = self._checked(handle.request.goal) if ros_names.states_a_pose(handle.request.goal) else None
            failure = await self.runner.start(handle, goal).finished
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
        pose = ros_names.read_stamped_pose(goal, planner.settings)
        with blamed():
            planner.task.check_goal_in(planner.layout, pose)
        return pose

    def _activity(self) -> str:
        run = self.runner.run
        return f"{run.job}: {'stopping' if run.stopping else self.runner.planner.status.phase}" if run else "idle"

    def _diagnose(self) -> None:
        self.runner.outputs.diagnostics(self._activity(), self.runner.inputs.missing())

    def _show(self) -> None:
        runner, run = self.runner, self.runner.run
        goal = runner.goal_of(run) if run and run.job == runner.planner.task.name else None
        runner.outputs.markers(runner.inputs.poses(), goal, runner.plan if run else None, self._activity())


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
            time.sleep(node.runner.slack())
