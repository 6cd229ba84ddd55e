"""The planner: `Planner(task, settings).step(observation)` gives a plan."""

from prism_planner import runtime
from prism_planner.planner import Planner

runtime.configure()

__all__ = ["Planner"]
