"""Turns what a phase aims at into a target for each step of the horizon."""

from typing import NamedTuple

import numpy as np

from prism_core.limits import Limits
from prism_core.pose import Array, Floats, Pose
from prism_core.robot import singularity
from prism_core.solids import FAR
from prism_planner.collision.clearance import Clearances
from prism_planner.costs.objective import NO_HEIGHT, Targets
from prism_planner.guide.body_routes import LEAST_ROOM, ROOM
from prism_planner.guide.follower import RouteFollower
from prism_planner.guide.itinerary import Leg
from prism_planner.guide.reachability import MovingBody, Reachability
from prism_planner.guide.route import Route
from prism_planner.scene.hull import Part
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import ON_TABLE, State

FLYING_HEIGHT = 0.05  # m above the table
ON_RUN_IN = 0.02  # m from its line
CLEAR_OF_SUBJECT = 0.011  # m; a leg that brings a tip nearer may be meant to touch


class Goal(NamedTuple):
    """A route leads to `via`, and a straight run-in from there to `end`. The two may be the same."""

    end: Pose
    via: Pose

    def pick(self, arm: int) -> "Goal":
        """One arm's."""
        return Goal(self.end.pick(arm), self.via.pick(arm))

    def running_in(self, here: Pose) -> bool:
        """Whether a body is on the run-in, where it is too near to things for a route to begin."""
        back, offset = self.via.position - self.end.position, here.position - self.end.position
        if not back.any():
            return False
        return bool(np.linalg.norm(offset - back * min(max(offset @ back / (back @ back), 0), 1)) < ON_RUN_IN)


class Guide:
    """Lasts for one leg. The subject with its carriers, and each free tool, follow routes of their own."""

    def __init__(
        self,
        scene: Scene,
        limits: Limits,
        reachability: Reachability | None,
        tracking: bool,
        lookahead: float,
        leg: Leg | None,
    ) -> None:
        """With no `reachability`, routes are straight. `tracking` says that obstacles may move."""
        self._scene, self._limits, self._searches = scene, limits, reachability is not None
        self._pace = pace = max(1, limits.rates[0].min())  # faster arms must aim further
        self._leg, arms = leg, scene.robot.arms
        self._narrows = leg.narrows if leg else Clearances.filled(len(arms), FAR)
        self._regular = leg.regular if leg else np.ones(sum(len(singularity.margins(a, a.ranges[0])) for a in arms))
        followers = (RouteFollower(reachability, tracking, lookahead * pace) for _ in range(len(scene.robot.arms) + 1))
        *self._tools, self._subject = followers

    def gave_up(self, time: float) -> bool:
        """Whether there has been no way through for too long."""
        return any(follower.gave_up(time) for follower in (*self._tools, self._subject))

    def targets(
        self, now: State, tools: Goal | None, subject: Goal | None, carriers: Array, hold: Pose, predicted: Floats
    ) -> Targets:
        """Toward the poses given for the free `tools` (arms,) and the `subject`. What has none stays.

        Args:
            carriers: (arms,) the tools that move with the subject, which they see at `hold` (arms,).
            predicted: (steps, joints) where the running plan takes the arms.
        """
        scene, leg, steps, tips = self._scene, self._leg, len(predicted), self._scene.tips(predicted)
        ahead, run_in = (subject.end if subject else now.pose).repeated(steps), np.zeros((steps, len(carriers), 3))

        def follow(follower: RouteFollower, body: MovingBody, here: Pose, goal: Goal, path: Pose) -> Pose:
            here = goal.via if goal.running_in(here) else here
            if leg and not follower.begun:
                narrows = Clearances.of(leg.narrows, len(carriers))
                room = min(
                    ROOM, narrows.obstacles[body.arms].min(), narrows.subject_obstacles if body.carried else ROOM
                )
                follower.adopt((body.carried and leg.route) or Route.through(here, goal.via), room, now.time)
            poses = follower.targets(body, here, goal.via, path, now)
            past_the_route = abs(poses.position - goal.via.position).max(axis=1, keepdims=True) < 1e-6
            back = past_the_route * (goal.via.position - goal.end.position)
            run_in[:, body.arms] = back[:, None]
            return poses.shifted(-back)

        posture = np.broadcast_to(leg.end if leg else now.entry.angles, predicted.shape)
        narrows = np.broadcast_to(self._narrows, (steps, len(self._narrows)))
        heights = [scene.height(each, now.subject, now.poses) for each in subject] if subject else [NO_HEIGHT] * 2
        lowest, flying = np.minimum(heights, min(max(now.height, now.entry.height), FLYING_HEIGHT)) - ON_TABLE
        if leg and len(now.objects) > 1:  # it may have to pass nearer to other objects than it flies over the table
            flying = min(flying, beside := Clearances.of(leg.narrows, len(carriers)).subject_fixtures)
            if not self._searches:  # on a route, a narrow end is no reason to graze a rim on the way
                lowest = min(lowest, max(beside, -ON_TABLE))
        if leg and leg.joint_route:
            posture, narrows = leg.joint_route.ahead_of(predicted, self._pace)
            on_route = Clearances.of(narrows, len(carriers))
            wanted, flying = tips, np.minimum(flying, np.minimum(on_route.subject_table, on_route.subject_fixtures))
        else:
            posture = leg.hint.ahead_of(predicted, self._pace)[0] if leg and leg.hint else posture
            if subject is not None and carriers.any():
                carried = tips @ now.in_hand
                path = Pose(carried.position[:, carriers].mean(axis=1), carried.rotation[:, carriers.argmax()])
                ahead = follow(self._subject, MovingBody(carriers, hold.inverse(), True), now.pose, subject, path)
            each = []
            for arm, follower in enumerate(self._tools):
                if carriers[arm]:
                    each.append(ahead @ hold.pick(arm).inverse())
                elif tools is None:
                    each.append(now.entry.tools.pick(arm).repeated(steps))
                else:
                    body = MovingBody(np.arange(len(carriers)) == arm, Pose.at().repeated(len(carriers)), False)
                    each.append(follow(follower, body, now.tools.pick(arm), tools.pick(arm), tips.pick(arm)))
            wanted = Pose.along(each, -1)

        # An object that is carried on a route may pass a free tool, unless that is on its way in to take it.
        passing = self._searches and carriers.any() and not (tools and (tools.via.position != tools.end.position).any())
        hands_off = np.full((steps, len(carriers)), bool(leg and leg.joint_route) or passing)
        if leg and tools and self._searches and not carriers.any():  # until its run-in, a tool only passes the subject
            comes_in = (tools.via.position != tools.end.position).any(axis=1)
            has_room = Clearances.of(leg.narrows, len(carriers)).subject[:, Part.TIPS] > CLEAR_OF_SUBJECT
            hands_off |= np.where(comes_in, ~run_in.any(axis=-1), has_room)
        # A straight move is a short one, to a place that the phase before has found to be clear.
        room = min(one.room for one in (*self._tools, self._subject)) if self._searches else 1.5 * LEAST_ROOM
        return Targets(
            tools=wanted,
            run_in=run_in,
            subject=ahead,
            hold=hold,
            in_hand=now.in_hand,
            posture=posture,
            room=np.array(room),
            narrows=narrows,
            regular=self._regular,
            hands_off=hands_off,
            height=lowest,
            flying=np.where(run_in[:, carriers].any(axis=(1, 2)), lowest, flying),
            rates=self._limits.rates,
            tool_speed=np.array(self._limits.tool_speed),
        )
