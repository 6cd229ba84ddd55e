"""Where the obstacles are, and how they move."""

from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from prism_core.observation import Occupancy, StampedPose
from prism_core.pose import Floats, Pose
from prism_core.settings.shapes import Obstacle
from prism_core.solids import FAR, Solids
from prism_planner.estimate.boxes import solids_of

FEWEST, WINDOW = 4, 12  # poses, through which a straight line is fitted
WATCH = 0.3  # s for which a job waits for the fewest to come
MEMORY = 2.0  # s, after which a pose says nothing about the velocity
MOST_BOXES, GROWN = 16, 0.01  # around what cameras show, and m by which each is larger than the points in it
STILL = 0.015  # m/s; slower than this is noise


class ObstacleTracker:
    """An obstacle stands where the settings put it, unless it is among the `tracked` and its poses have come."""

    def __init__(self, obstacles: Sequence[Obstacle], tracked: Sequence[str]) -> None:
        self._solids, self._own = Solids.of(obstacles), {each.name: each.compound.solids.pose for each in obstacles}
        self._owners = np.array([each.name for each in obstacles for _ in each.solids.radius])
        self.seen: dict[str, deque[StampedPose]] = {name: deque(maxlen=WINDOW) for name in tracked}

    def unsure(self, time: float) -> bool:
        """Whether an obstacle has only just been seen, so that it may move without that showing yet."""
        return any(0 < len(seen) < FEWEST and time < seen[0].time + WATCH for seen in self.seen.values())

    def update(self, time: float, objects: Mapping[str, StampedPose]) -> tuple[Solids, Floats]:
        """The solids at `time`, and their velocities (n, 3) in m/s."""
        position, rotation = (array.copy() for array in self._solids.pose)
        velocity = np.zeros_like(position)
        for name, seen in self.seen.items():
            if name in objects and not (seen and objects[name].time <= seen[-1].time):
                seen.append(objects[name])
            while seen and seen[0].time < seen[-1].time - MEMORY:
                seen.popleft()
            if not seen:
                continue
            rows, pose = self._owners == name, seen[-1].pose
            if len(seen) >= FEWEST:
                slope, now = np.polyfit([each.time - time for each in seen], [each.pose.position for each in seen], 1)
                if np.linalg.norm(slope) > STILL:
                    pose, velocity[rows] = Pose(now, pose.rotation), slope
            position[rows], rotation[rows] = pose @ self._own[name]
        return self._solids._replace(pose=Pose(position, rotation)), velocity


def with_boxes(solids: Solids, velocity: Floats, occupancy: Occupancy | None) -> tuple[Solids, Floats]:
    """The obstacles, and then MOST_BOXES more that stand still. Those that are not in use have a radius of -FAR."""
    boxes = np.zeros((MOST_BOXES, 7))
    boxes[: (count := len(occupancy.boxes) if occupancy else 0)] = occupancy.boxes if occupancy else 0
    seen = solids_of(boxes)._replace(radius=np.where(np.arange(MOST_BOXES) < count, GROWN, -FAR))
    return Solids.joined([solids, seen]), np.vstack([velocity, np.zeros((MOST_BOXES, 3))])
