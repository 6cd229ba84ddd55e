"""What the look-ahead hands to the phases."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prism_core.pose import Floats, Pose
from prism_planner.guide.branches import Trace
from prism_planner.guide.joint_routes import JointRoute
from prism_planner.guide.route import Route
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import Choice, State

# A grasp as one line in its tip's frame: two fingers, and the way in.
FORK = np.array([(0, 3, 0), (0, 3, -4), (0, 0, -4), (0, 0, -9), (0, 0, -4), (0, -3, -4), (0, -3, 0)]) / 100
PASSING = 0.5  # of a singularity's margin, within which a leg counts as passing it


class Leg(NamedTuple):
    """How to do one phase.

    Attributes:
        subject: Its pose when the phase begins.
        end: (joints,) the angles in which it ends.
        narrows, regular: As in `Targets`.
        route: The subject's, unless that is straight.
        joint_route: Where the tools cannot go straight, the arms follow this first.
        hint: The joints' way under a held object, where the terms alone would not find it.
    """

    subject: Pose
    end: Floats
    narrows: Floats
    regular: Floats
    route: Route | None
    joint_route: JointRoute | None
    hint: JointRoute | None

    @classmethod
    def of(cls, traces: Sequence[Trace], joint_route: JointRoute | None) -> "Leg":
        """From those of a phase's motions, each with one start."""
        gaps = np.vstack([trace.gaps[:, 0] for trace in traces])
        regular = np.vstack([trace.singularity[:, 0] for trace in traces]).min(axis=0)
        # A gap that is narrow only at the start should widen.
        narrows = np.where(gaps.min(axis=0) < gaps[0] - 1e-3, gaps.min(axis=0), gaps[-1])
        # The cost of a singularity would turn the arms back from one that they must pass.
        regular = np.where(regular < PASSING, 0, regular)
        first, hint = traces[0], None
        far = np.ptp(first.angles, axis=0).max() > np.pi / 2
        if first.motion.routed and not first.motion.free and (first.swings or (far and not regular.all())):
            hint = JointRoute(first.angles[:, 0], first.gaps[:, 0], np.full(len(narrows), -np.inf))
        return cls(first.motion.before.pose, traces[-1].angles[-1, 0], narrows, regular, first.route, joint_route, hint)


class Itinerary(NamedTuple):
    """The choice that serves, and a leg for each phase, by its index, as far as the job can be foreseen.

    `after` is the state that they lead to.
    """

    choice: Choice
    legs: dict[int, Leg]
    after: State | None


class Outlook(NamedTuple):
    """For showing: the `grasps` (n,) where their object is now, and each tip's route as points (k, 3)."""

    grasps: Pose
    routes: list[Floats]


def routes_of(legs: Sequence[Leg], now: State, scene: Scene) -> list[Floats]:
    """(k, 3) for each arm, the way that its tip takes through these legs."""
    places = [now.tools.position[None]]
    for number, leg in enumerate(legs):
        end, way = scene.tips(leg.end).position, np.zeros((0, len(now.holding), 3))
        if leg.joint_route:
            way = scene.tips(leg.joint_route.points[::4]).position
        elif leg.route:  # the subject's, which those tips follow that move at all
            moves = np.linalg.norm(end - places[-1][-1], axis=1, keepdims=True) > 0.01
            way = end + moves * (leg.route.poses.position[::2] - leg.route.end.position)[:, None]
        if len(way) and not number:
            way = way[np.linalg.norm(way - now.tools.position, axis=(1, 2)).argmin() :]
        places += [np.vstack([way, end[None]])]
    return list(np.vstack(places).swapaxes(0, 1))
