"""All that lies between PRISM and a robot that takes joint angles: readings become observations, and plans commands."""

import json
from typing import IO

import numpy as np

from prism_core.observation import ArmState, Observation, StampedPose
from prism_core.plan import Plan
from prism_core.pose import Pose
from prism_core.robot.gripper_watch import GripperWatch
from prism_core.spline import PERIOD, TICK
from prism_planner import Planner

SETPOINTS = 5  # in each of the planner's periods: the robot takes them at 100 Hz
SETTLING = 0.8  # s in which the grippers open, and the objects come to rest


class Robot:
    """Speaks to simulator.py. Its clock runs only while it is given commands."""

    def __init__(self, commands: IO[str], replies: IO[str]) -> None:
        self._commands, self._replies = commands, replies
        self.settings, self.readings = json.loads(replies.readline()), json.loads(replies.readline())
        self.time = 0.0

    def run(self, plan: Plan, closing: list[int]) -> None:
        """For one period."""
        angles = plan.position(self.time + np.linspace(0, PERIOD, SETPOINTS + 1)[1:])
        print(json.dumps({"angles": angles.tolist(), "closing": closing}), file=self._commands, flush=True)
        self.readings, self.time = json.loads(self._replies.readline()), round(self.time + PERIOD, 6)

    def observe(self, grippers: list[GripperWatch]) -> Observation:
        read = self.readings
        states = tuple(each.state(self.time, now) for each, now in zip(grippers, read["openings"], strict=True))
        arms = ArmState(*(np.array(read[key]) for key in ("position", "velocity", "wrenches")), states)
        poses = {name: StampedPose(self.time, Pose.from_wxyz(at[:3], at[3:])) for name, at in read["objects"].items()}
        return Observation(self.time, arms, poses)


def cycles(planner: Planner, robot: Robot):
    """Runs the job, and gives each observation."""
    grippers, plan = [*map(GripperWatch, planner.task.scene.tools.each)], Plan.rest(robot.readings["position"], 0)
    while robot.time < SETTLING:
        robot.observe(grippers)
        robot.run(plan, [-1] * len(grippers))
    while not (planner.status.done or planner.status.failure):
        yield (observation := robot.observe(grippers))
        plan = planner.step(observation)
        for gripper, command in zip(grippers, plan.grippers, strict=False):
            gripper.command(command, at=plan.deadline_tick * TICK)
        robot.run(plan, [1 if each.closing(robot.time) else -1 for each in grippers])
