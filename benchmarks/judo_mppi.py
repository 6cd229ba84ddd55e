"""judo's side of beside_judo.py, which runs this in judo's own environment."""

import os
import time

import mujoco
import numpy as np
from judo.controller import Controller, ControllerConfig
from judo.optimizers.mppi import MPPI, MPPIConfig
from judo.tasks import Task, TaskConfig
from mujoco.rollout import Rollout
from turns import serve

HORIZON, NODES = 1.5, 5  # s, as ours


class Ball(Task):
    """Carry the ball toward the goal, with the palms on it and level."""

    def __init__(self, xml: str, goal: list[float]) -> None:
        # The base class would download meshes that this model does not use.
        self.config, self.goal = TaskConfig(), np.array(goal)
        self.model = self.sim_model = mujoco.MjModel.from_xml_string(xml)
        self.data = mujoco.MjData(self.model)

    def reward(self, states, sensors, controls, system_metadata=None):
        starts = (self.model.sensor(f"{name}_position").adr[0] for name in ("left_tip", "right_tip", "payload"))
        left, right, ball = (sensors[..., start : start + 3] for start in starts)
        apart = np.linalg.norm(left - right, axis=-1)
        cost = np.linalg.norm(ball - self.goal, axis=-1) + np.linalg.norm((left + right) / 2 - ball, axis=-1)
        cost += 10 * abs(apart - apart[:, :1]) + abs(left - right)[..., 2] + 0.01 * (controls**2).sum(axis=-1)
        return -cost.sum(axis=1)


def step_times(xml: str, goal: list[float], rollouts: int, states: list[dict]) -> list[float]:
    task = Ball(xml, goal)
    optimizer = MPPI(MPPIConfig(num_rollouts=rollouts, num_nodes=NODES, sigma=0.02), task.nu)
    controller, seconds = Controller(ControllerConfig(horizon=HORIZON), task, optimizer), []
    # judo starts a thread for each rollout. One for each core is faster.
    backend, cores = controller.rollout_backend, len(os.sched_getaffinity(0))
    backend._rollout_obj.close()
    pool, datas = Rollout(nthread=cores), [mujoco.MjData(task.model) for _ in range(cores)]
    backend._rollout_obj = type(
        "Pool", (), {"rollout": lambda _, models, __, *rest: pool.rollout(models, datas, *rest)}
    )()
    for each in states:
        plan = np.array(each["plan"])
        controller.update_spline(controller.spline_timesteps, plan[np.linspace(0, len(plan) - 1, NODES).astype(int)])
        controller.current_state, began = np.array(each["state"]), time.perf_counter()
        controller.update_action()
        seconds.append(time.perf_counter() - began)
    pool.close()
    return seconds


if __name__ == "__main__":
    serve(step_times)
