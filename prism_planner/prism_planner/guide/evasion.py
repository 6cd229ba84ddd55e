"""What changes in a cycle's search while an obstacle moves, so that a stop is no longer sure to be safe."""

import numpy as np

from prism_core import spline
from prism_core.pose import Floats
from prism_core.solids import FAR
from prism_planner.collision.clearance import LEAST_GAP, Clearances
from prism_planner.guide.reachability import CAUTION, Reachability
from prism_planner.optimize.problem import Problem
from prism_planner.rollout.simulator import STEP_TIMES
from prism_planner.scene.state import State

TO_STEP_TIMES = spline.travel(np.eye(spline.POINTS), STEP_TIMES)
MOST_ROOM = 0.1  # m that may be added to the costs' margin, which holds for the obstacles at rest too


def evading(problem: Problem, now: State, survey: Reachability) -> Problem:
    """With a berth around each moving obstacle, which shrinks where neither the running plan nor a stop can keep it.

    Otherwise no plan would be valid, and the arms would stop in the obstacle's way. As it is, a plan may come no nearer
    than the better of those two does. The costs' margin grows as the berth shrinks, so they still lead away.
    """
    if not (moving := now.obstacle_velocity.any(axis=1)).any():
        return problem
    obstacles, start, targets, arms = (
        now.obstacles_after(STEP_TIMES, CAUTION),
        problem.start,
        problem.targets,
        len(now.holding),
    )
    alone = obstacles._replace(radius=obstacles.radius - FAR / 2 * ~moving)
    holder = int(start.attachment.argmax()) if start.attachment.any() else None
    subject = start.resting if holder is None else start.in_hand.pick(holder)

    def least_gap(points: Floats) -> float:
        gaps = Clearances.of(survey.measure(now.angles + TO_STEP_TIMES @ points.T, now, subject, holder, alone), arms)
        return min(gaps.obstacles.min(), gaps.subject_obstacles.min())

    shortfall = max(0, 2 * LEAST_GAP - max(least_gap(problem.anchor), least_gap(problem.brake)))
    more = min(shortfall, MOST_ROOM)
    narrows = targets.narrows + Clearances.filled(arms, 0, obstacles=more, subject_obstacles=more)
    return problem._replace(
        start=start._replace(obstacles=obstacles._replace(radius=obstacles.radius - shortfall * moving)),
        targets=targets._replace(room=np.array(targets.room + more), narrows=narrows),
    )
