"""Stands in for the planner node, with plans that were made beforehand."""

from collections import deque
from dataclasses import replace

import numpy as np
from prism_msgs.msg import BridgeState, JointVelocityPlan
from rclpy.qos import QoSProfile, ReliabilityPolicy

from prism_core import ros_names
from prism_core.plan import Plan
from prism_core.spline import POINTS, TICKS_PER_PERIOD

LATENCY = 4  # periods between the plans of `cruise`, and so the time that each has to arrive


class Player:
    """Sends each plan when its time comes, while the lab spins.

    Attributes:
        elapsed: Ticks since the first plan's start.
        fault: The bridge's, while it plays.
    """

    def __init__(self, lab, joint_names):
        self._names = joint_names
        self._lab, self._waiting, self._subscription = lab, deque(), None
        self._publisher = lab.node.create_publisher(JointVelocityPlan, ros_names.PLAN, 4)

    def send(self, plan):
        self._publisher.publish(JointVelocityPlan(**plan.message_fields(self._names)))

    def play(self, plans):
        """A chain that starts at tick 0 and at rest, from wherever the arms have been armed."""
        self.stop()
        self._waiting, self._running, self.elapsed, self.fault = deque(plans), None, 0, ""
        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._subscription = self._lab.node.create_subscription(
            BridgeState, ros_names.BRIDGE_STATE, self._on_state, newest
        )

    def spoil_next(self, spoil):
        self._waiting = deque([spoil(self._waiting[0])])

    def stop(self):
        if self._subscription:
            self._lab.node.destroy_subscription(self._subscription)
            self._subscription = None

    def _on_state(self, state):
        if self._running is None:
            self._running = Plan.from_message(state.plan, self._names).from_tick(state.tick + TICKS_PER_PERIOD)
            self._shift = self._running.origin - self._waiting[0].origin
            self._due = 0
        start, token = self._running.first_tick, self._running.token
        self.elapsed, self.fault = state.tick - start, state.fault
        if self._waiting and self.elapsed >= self._due and not state.fault:
            plan = self._waiting.popleft()
            self._due += plan.latency_periods * TICKS_PER_PERIOD
            self.send(replace(plan, first_tick=start + plan.first_tick, origin=plan.origin + self._shift, token=token))


def cruise(velocity, count=15):
    """Plans that take the joints up to a steady velocity (joints,) in a second. Each ends by slowing to rest."""
    plans, running, index = [], Plan.rest(np.zeros_like(velocity), 0), np.arange(POINTS)
    slowing = np.sin(np.pi / 2 * np.clip((28 - index) / 18, 0, 1)) ** 2
    for number in range(count):
        rising = np.sin(np.pi / 2 * np.clip((number * LATENCY + index - LATENCY - 1) / 15, 0, 1)) ** 2
        running = replace(
            running.from_tick(number * LATENCY * TICKS_PER_PERIOD),
            points=np.outer(velocity, rising * slowing),
            id=number + 1,
            parent=number,
            latency_periods=LATENCY,
        )
        plans.append(running)
    return plans
