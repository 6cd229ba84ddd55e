"""The planner node, with every plan held back for this long: slow_planner.py SECONDS [ROS arguments]

The seconds are the bridge's, so that load on the machine does not change them.
"""

import sys
from functools import cache

import rclpy
from prism_msgs.msg import BridgeState
from rclpy.executors import SingleThreadedExecutor

from prism_core import ros_names
from prism_core.spline import TICK
from prism_planner.journal import Journal
from prism_planner.node.inputs import newest
from prism_planner.node.server import main

step, states = Journal.step, []


@cache
def listener():
    node, executor = rclpy.create_node("slow_planner", start_parameter_services=False), SingleThreadedExecutor()
    node.create_subscription(BridgeState, ros_names.BRIDGE_STATE, states.append, newest())
    executor.add_node(node)
    return executor


def slow_step(journal, observation, *rest):
    plan = step(journal, observation, *rest)
    states.clear()
    while not states or states[-1].tick * TICK < observation.time + float(sys.argv[1]):
        listener().spin_once(timeout_sec=0.1)
    return plan


if __name__ == "__main__":
    Journal.step = slow_step
    main()
