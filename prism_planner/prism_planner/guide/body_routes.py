"""Ways for a tool, or for an object with the tools that hold it, on which each arm keeps its branch."""

import numpy as np
from scipy.spatial.transform import Rotation

from prism_core.pose import Array, Floats, Pose
from prism_planner.guide import grid, rrt
from prism_planner.guide.reachability import TOUCHING, MovingBody, Reachability
from prism_planner.guide.route import LEVER, POINTS, Route
from prism_planner.guide.rrt import Work
from prism_planner.scene.state import State

ROOM, LEAST_ROOM = 0.05, 0.012  # m to keep from obstacles: where there is space, and at the very least
PACE = 0.25  # m/s, to guess when the body gets where
MARGIN, YAW, TILT = 0.5, 1.0, 0.5  # how far beyond its ends a route may stray: m, rad and rad
REGULAR = 0.08  # of `singularity_distance`, on a route that turns
NEAR_END = 0.1  # m, within which a route needs no more room than that end has
SPACING = 0.02  # m between the poses that are checked
ATTEMPTS = (0.035, 20), (LEAST_ROOM, 60)  # the room to ask for, m, and the rounds to spend


class BodyRoutes:
    """For one body, from `here` to `end`, with the rest of the world as it is `now`."""

    def __init__(self, reachability: Reachability, body: MovingBody, here: Pose, end: Pose, now: State) -> None:
        self._reachability, self._body, self._here, self._end, self._now = reachability, body, here, end, now

    def room(self, poses: Pose, regular: float = 0.0) -> Floats:
        """`Reachability.room` (n,), by when the body would be at each of the `poses`."""
        seconds = np.linalg.norm(poses.position - self._here.position, axis=1) / PACE
        return self._reachability.room(self._body, poses, self._now, seconds, regular)

    def plain(self) -> Work[Route | None]:
        """Straight, or round the obstacles, with the shortest turn spread over the way."""
        straight = Route.through(self._here, self._end)
        room = self.room(straight.poses)
        if room[-1] < TOUCHING:
            return None
        if room[1:].min() >= max(TOUCHING, min(ROOM, room[0], room[-1]) - 0.005):
            return straight
        return (yield from grid.search(self.room, self._here, self._end))

    def turning(self, freedom: tuple[bool, bool], rng: np.random.Generator) -> Work[Route | None]:
        """Through any positions and rotations. `freedom` says whether the body may yaw, and tilt, beyond its ends."""
        turn = Rotation.from_matrix(self._end.rotation @ self._here.rotation.T).as_rotvec()
        turns = [turn]
        if (angle := np.linalg.norm(turn)) > np.pi / 2:  # the long way round may be the only one
            turns.append(turn * (1 - 2 * np.pi / angle))
        points = np.array([[*self._here.position, 0, 0, 0], *([*self._end.position, *LEVER * each] for each in turns)])
        beyond = np.r_[[MARGIN] * 3, LEVER * np.multiply((TILT, TILT, YAW), np.take(freedom, (1, 1, 0)))]
        bounds = np.array([points.min(axis=0) - beyond, points.max(axis=0) + beyond])
        at_ends = np.maximum(self.room(self._poses(points)) - 0.002, TOUCHING)
        for room, rounds in ATTEMPTS:

            def free(states: Floats, room: float = room) -> Array:
                near = np.linalg.norm(states[:, None] - points, axis=-1) < NEAR_END
                needed = np.where(near, np.minimum(at_ends, room), room).min(axis=1)
                regular = self.room(self._poses(states), REGULAR * (room > LEAST_ROOM))
                return regular >= needed

            if (
                path := (yield from rrt.connect(free, points[0], points[1:], bounds, SPACING, rounds, rng))
            ) is not None:
                path = rrt.at_shares((yield from rrt.shortened(free, path, SPACING, 8, rng)), np.linspace(0, 1, POINTS))
                return Route(self._poses(path), rrt.lengths(path))
        return None

    def _poses(self, states: Floats) -> Pose:
        return Pose(states[:, :3], Rotation.from_rotvec(states[:, 3:] / LEVER).as_matrix() @ self._here.rotation)
