"""Keeps one body's route up to date."""

import numpy as np

from prism_core.pose import Floats, Pose
from prism_planner.guide import grid
from prism_planner.guide.reachability import TOUCHING, MovingBody, Reachability
from prism_planner.guide.route import Route
from prism_planner.scene.state import State

ROOM, LEAST_ROOM = 0.05, 0.012  # m to keep from obstacles: where there is space, and at the very least
MOVED = 0.02, 0.1  # m and rad by which the end may move before the route is made anew
LIFT_OFF = 0.06  # m
STRAYED = 0.12  # m off the route
PACE = 0.25  # m/s, to guess when the body gets where
RECHECK, RETRY = 0.5, 0.2  # s between searches: among tracked obstacles, and while there is no way
PATIENCE, PATIENCE_IF_TRACKED = 3.0, 10.0  # s with no way, before giving up


class RouteFollower:
    """Finds a body's route, and finds it anew when it no longer serves.

    Attributes:
        room: The gap to keep from obstacles on the present route, m.
    """

    def __init__(self, reachability: Reachability | None, tracking: bool, lookahead: float) -> None:
        """With no `reachability`, every route is straight. Each step aims `lookahead` metres further along it."""
        self._lookahead = lookahead
        self._reachability, self._tracking = reachability, tracking
        self._route: Route | None = None
        self._search: grid.RouteSearch | None = None
        self._searched, self._failures = -np.inf, 0
        self._blocked: tuple[float, Pose] | None = None
        self.room = ROOM

    def gave_up(self, time: float) -> bool:
        """Whether there has been no way for too long."""
        patience = PATIENCE_IF_TRACKED if self._tracking else PATIENCE
        return self._blocked is not None and time - self._blocked[0] > patience

    def targets(self, body: MovingBody, here: Pose, end: Pose, predicted: Pose, now: State) -> Pose:
        """Where to head for at each step, given where the running plan takes the body: `predicted` (steps,)."""
        if self._search is None and self._outdated(here, end, now.time):
            self._search = self._find(body, here, end, now)
        try:
            if self._search:
                next(self._search)
        except StopIteration as finished:
            self._route, self._search, self._searched = finished.value, None, now.time
            self._failures = 0 if self._route else self._failures + 1
            self._blocked = None if self._route else self._blocked or (now.time, here)
        if self._route is None:
            # Any way from the table begins upward, so the search need not hold that up.
            meanwhile = here.shifted((0, 0, max(0, LIFT_OFF - now.height) * body.carried))
            return (self._blocked[1] if self._blocked else meanwhile).repeated(len(predicted.position))
        return self._route.ahead_of(predicted, self._lookahead, self._route.end if self._end_moved(end) else end)

    def _end_moved(self, end: Pose) -> bool:
        assert self._route
        return self._route.end.distance(end) > MOVED[0] or self._route.end.angle(end) > MOVED[1]

    def _outdated(self, here: Pose, end: Pose, time: float) -> bool:
        if self._route is None:
            return time - self._searched >= RETRY
        return (
            self._end_moved(end)
            or self._route.locate(Pose.stack([here]))[1][0] > STRAYED
            or (self._tracking and self._reachability is not None and time - self._searched >= RECHECK)
        )

    def _find(self, body: MovingBody, here: Pose, end: Pose, now: State) -> grid.RouteSearch:
        reachability, straight = self._reachability, Route.through(here, end)
        if reachability is None:
            return straight

        def room_at(poses: Pose) -> Floats:
            return reachability.room(body, poses, now, np.linalg.norm(poses.position - here.position, axis=1) / PACE)

        route: Route | None = straight
        room = room_at(straight.poses)
        if room[-1] < TOUCHING:
            return None
        if room[1:].min() < max(TOUCHING, min(ROOM, room[0], room[-1]) - 0.005):
            route = yield from grid.search(room_at, here, end, self._failures and self._failures + 1)
            if route is None and not self._failures:  # the first grid is a coarse one
                route = yield from grid.search(room_at, here, end, 1)
            room = room_at(route.poses) if route else room
        self.room = float(np.clip(room[np.isfinite(room)].min(), LEAST_ROOM, ROOM))
        return route
