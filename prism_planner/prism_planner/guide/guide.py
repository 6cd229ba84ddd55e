"""Turns what a phase aims at into a target for each step of the horizon."""

import numpy as np

from prism_core.limits import Limits
from prism_core.pose import Array, Floats, Pose
from prism_planner.costs.objective import NO_HEIGHT, Targets
from prism_planner.guide.follower import LEAST_ROOM, RouteFollower
from prism_planner.guide.reachability import MovingBody, Reachability
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import ON_TABLE, State

FLYING_HEIGHT = 0.05  # m above the table


class Guide:
    """Lasts for one phase. The subject with its carriers, and each free tool, follow routes of their own."""

    def __init__(
        self, scene: Scene, limits: Limits, reachability: Reachability | None, tracking: bool, lookahead: float
    ) -> None:
        """With no `reachability`, routes are straight. `tracking` says that obstacles may move."""
        self._scene, self._limits, self._searches = scene, limits, reachability is not None
        followers = (RouteFollower(reachability, tracking, lookahead) for _ in range(len(scene.robot.arms) + 1))
        *self._tools, self._subject = followers

    def gave_up(self, time: float) -> bool:
        """Whether there has been no way through for too long."""
        return any(follower.gave_up(time) for follower in (*self._tools, self._subject))

    def targets(
        self, now: State, tools: Pose | None, subject: Pose | None, carriers: Array, hold: Pose, predicted: Floats
    ) -> Targets:
        """Toward the poses given for the free `tools` (arms,) and the `subject`. What has none stays.

        Args:
            carriers: (arms,) the tools that move with the subject, which they see at `hold` (arms,).
            predicted: (steps, joints) where the running plan takes the arms.
        """
        scene, steps, tips = self._scene, len(predicted), self._scene.tips(predicted)
        ahead = (subject or now.pose).repeated(steps)
        if subject is not None and carriers.any():
            carried = tips @ now.in_hand
            path = Pose(carried.position[:, carriers].mean(axis=1), carried.rotation[:, carriers.argmax()])
            ahead = self._subject.targets(MovingBody(carriers, hold.inverse(), True), now.pose, subject, path, now)

        wanted = []
        for arm, follower in enumerate(self._tools):
            if carriers[arm]:
                wanted.append(ahead @ hold.pick(arm).inverse())
            elif tools is None:
                wanted.append(now.entry.tools.pick(arm).repeated(steps))
            else:
                body = MovingBody(np.arange(len(carriers)) == arm, Pose.at().repeated(len(carriers)), False)
                wanted.append(follower.targets(body, now.tools.pick(arm), tools.pick(arm), tips.pick(arm), now))

        # A straight move is a short one, to a place that the phase before has found to be clear.
        room = min(each.room for each in (*self._tools, self._subject)) if self._searches else 1.5 * LEAST_ROOM
        heights = now.height, scene.height(subject, now.subject) if subject else NO_HEIGHT, FLYING_HEIGHT
        return Targets(
            Pose(*(np.stack(arrays, axis=1) for arrays in zip(*wanted, strict=True))),
            ahead,
            hold,
            now.in_hand,
            now.home,
            np.array(room),
            np.min(heights) - ON_TABLE,
            self._limits.rates,
            np.array(self._limits.tool_speed),
        )
