"""The planner node, with every plan made to take at least this many seconds: slow_planner.py SECONDS [ROS arguments]"""

import sys
import time

from prism_planner import Planner
from prism_planner.node.server import main

step = Planner.step


def slow_step(*arguments):
    due = time.monotonic() + float(sys.argv[1])
    plan = step(*arguments)
    time.sleep(max(0, due - time.monotonic()))
    return plan


if __name__ == "__main__":
    Planner.step = slow_step
    main()
