"""Turns what a phase aims at into a target for each step of the horizon."""

import numpy as np

from prism_core.limits import Limits
from prism_core.pose import Floats, Pose
from prism_planner.costs.objective import NO_HEIGHT, Targets
from prism_planner.guide.follower import LEAST_ROOM, RouteFollower
from prism_planner.guide.reachability import MovingBody, Reachability
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import State
from prism_planner.tasks.phase import Aim, Phase

FLYING_HEIGHT = 0.05  # m above the table
ITSELF = Pose.stack([Pose.at(), Pose.at()])


class Guide:
    """Lasts for one phase. The payload with its carriers, and each free tool, follow routes of their own."""

    def __init__(self, scene: Scene, phase: Phase, survey: Reachability | None, tracking: bool, limits: Limits) -> None:
        self._scene, self._phase, self._limits = scene, phase, limits
        *self._tools, self._payload = (RouteFollower(survey if phase.guided else None, tracking) for _ in range(3))

    def gave_up(self, time: float) -> bool:
        return any(navigator.gave_up(time) for navigator in (*self._tools, self._payload))

    def targets(self, now: State, aim: Aim, hold: Pose, predicted_angles: Floats) -> Targets:
        """`predicted_angles` (steps, 12) are where the running plan takes the arms."""
        scene, lookahead, steps = self._scene, self._phase.lookahead, len(predicted_angles)
        predicted, carriers = scene.tips(predicted_angles), aim.carriers(now, scene.tools)
        payload = now.payload.repeated(steps)
        if aim.payload is not None and carriers.any():
            carried = predicted @ now.in_hand
            path = Pose(carried.position[:, carriers].mean(axis=1), carried.rotation[:, carriers.argmax()])
            mover = MovingBody(carriers, hold.inverse(), is_payload=True)
            payload = self._payload.targets(mover, now.payload, aim.payload, path, lookahead, now)
        elif aim.payload is not None and aim.pushed:
            payload = aim.payload.repeated(steps)

        tools = []
        for arm, navigator in enumerate(self._tools):
            if carriers[arm]:
                tools.append(payload @ hold.pick(arm).inverse())
            elif aim.tools is None:
                tools.append(now.entry.tools.pick(arm).repeated(steps))
            else:
                mover, here = MovingBody(np.arange(2) == arm, ITSELF, is_payload=False), now.tools.pick(arm)
                tools.append(navigator.targets(mover, here, aim.tools.pick(arm), predicted.pick(arm), lookahead, now))

        # An unguided move is a short one, to a place that the phase before has found to be clear.
        room = min(each.room for each in (*self._tools, self._payload)) if self._phase.guided else 1.5 * LEAST_ROOM
        both = Pose(*(np.stack(arrays, axis=1) for arrays in zip(*tools, strict=True)))
        heights = now.height, scene.height(aim.payload) if aim.payload else NO_HEIGHT, FLYING_HEIGHT
        return Targets(
            both,
            payload,
            hold,
            now.in_hand,
            now.home,
            np.array(room),
            np.min(heights) - 0.005,
            self._limits.rates,
            np.array(self._limits.tool_speed),
        )
