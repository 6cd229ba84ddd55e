"""The planner's belief about the world, on which phases decide."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from prism_core.pose import Array, Floats, Pose
from prism_core.robot.tools import GripperState
from prism_core.solids import Solids


@dataclass(frozen=True)
class State:
    """Everything is in the cell's frame, in SI units, left arm first.

    Attributes:
        angles, velocity: (12,) of the joints.
        delays: (2,) how late each arm follows its commands, s.
        tools: (2,) the tips.
        tool_velocity: (2, 3).
        forces: (2, 3) of contact on each tool, with the sensor's bias and the tool's weight taken out.
        near: (2,) whether each tool is so near the payload that it may be touching it.
        holding: (2,) whether each tool holds the payload, by its gripper's word, or by the palms' force and travel.
        payload: Where the declared shape would be, if it rested as the real payload does.
        payload_seen: When its tracker last saw it, s.
        in_hand: (2,) the payload's pose in each tool's frame.
        height: Of the payload's underside above the table, or the fixture under it.
        obstacle_velocity: (n, 3).
        first_goal: The goal when the job began. What must not change in mid-job, such as the arms' roles, goes by it.
        home: (12,) the joint angles of the home pose.
        undersize: How far inside its declared outline palms have found the payload's surface, m.
    """

    time: float
    angles: Floats
    velocity: Floats
    delays: Floats
    tools: Pose
    tool_velocity: Floats
    forces: Floats
    grippers: tuple[GripperState, ...]
    near: Array
    holding: Array
    payload: Pose
    payload_seen: float
    payload_velocity: Floats
    in_hand: Pose
    height: float
    obstacles: Solids
    obstacle_velocity: Floats
    goal: Pose
    first_goal: Pose
    home: Floats
    undersize: float = 0.0
    _entry: State | None = None

    @property
    def entry(self) -> State:
        """The situation in which the running phase began."""
        return self._entry or self

    def since(self, entry: State) -> State:
        return replace(self, _entry=entry)

    @property
    def internal_force(self) -> Floats:
        """(3,) what the right tool puts on the left one through the payload: a squeeze points to the left."""
        return (self.forces[0] - self.forces[1]) / 2

    @property
    def pressure(self) -> Floats:
        """(2,) how hard each tool presses along its own axis, N."""
        return -(self.forces * self.tools.rotation[..., 2]).sum(axis=1)

    def obstacles_after(self, seconds: Floats) -> Solids:
        """The obstacles, posed (len(seconds), n), if they keep their velocities."""
        position, rotation = self.obstacles.pose
        moved = position + seconds[:, None, None] * self.obstacle_velocity
        return self.obstacles._replace(pose=Pose(moved, np.broadcast_to(rotation, (*moved.shape, 3))))
