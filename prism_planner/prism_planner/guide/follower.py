"""Keeps one body's route up to date."""

import numpy as np

from prism_core.pose import Pose
from prism_planner.guide.body_routes import LEAST_ROOM, ROOM, BodyRoutes
from prism_planner.guide.reachability import MovingBody, Reachability
from prism_planner.guide.route import Route
from prism_planner.guide.rrt import Work, advance
from prism_planner.scene.state import State

MOVED = 0.02, 0.1  # m and rad by which the end may move before the route is made anew
LIFT_OFF = 0.06  # m
STRAYED = 0.12  # m off the route
PAUSES = 2  # of a search, in each cycle
RECHECK, RETRY = 0.5, 0.2  # s between searches: among tracked obstacles, and while there is no way
PATIENCE, PATIENCE_IF_TRACKED = 5.0, 12.0  # s with no way, before giving up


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
        self._search: Work[Route | None] | None = None
        self._searched, self._failures = -np.inf, 0
        self._blocked: tuple[float, Pose] | None = None
        self.room = ROOM

    @property
    def begun(self) -> bool:
        """Whether it has had a route, or has looked for one."""
        return self._searched > -np.inf or self._search is not None

    def adopt(self, route: Route, room: float, time: float) -> None:
        """Follow a route that the look-ahead has checked."""
        self._route, self.room, self._searched = route, max(room, LEAST_ROOM), time

    def gave_up(self, time: float) -> bool:
        """Whether there has been no way for too long."""
        patience = PATIENCE_IF_TRACKED if self._tracking else PATIENCE
        return self._blocked is not None and time - self._blocked[0] > patience

    def targets(self, body: MovingBody, here: Pose, end: Pose, predicted: Pose, now: State) -> Pose:
        """Where to head for at each step, given where the running plan takes the body: `predicted` (steps,)."""
        if self._search is None and self._outdated(here, end, now.time):
            self._search = self._find(body, here, end, now)
        if self._search and (found := advance(self._search, PAUSES)):
            self._route, self._search, self._searched = found[0], None, now.time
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

    def _find(self, body: MovingBody, here: Pose, end: Pose, now: State) -> Work[Route | None]:
        if self._reachability is None:
            return Route.through(here, end)
        routes = BodyRoutes(self._reachability, body, here, end, now)
        if self._route and not self._end_moved(end):
            along, off = self._route.locate(Pose.stack([here]))
            left = routes.room(self._route.poses)[self._route.along > along[0]].min(initial=ROOM)
            if off[0] <= STRAYED and left >= self.room - 0.005:
                return self._route
        route = yield from routes.plain()
        if route is None and self._failures:
            route = yield from routes.turning((False, False), np.random.default_rng(self._failures))
        if route:
            room = routes.room(route.poses)
            self.room = float(np.clip(room[np.isfinite(room)].min(initial=ROOM), LEAST_ROOM, ROOM))
        return route
