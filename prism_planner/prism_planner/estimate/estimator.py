"""From observations to a situation."""

from collections.abc import Mapping, Sequence

import numpy as np

from prism_core.errors import InputError
from prism_core.observation import Observation, StampedPose
from prism_core.pose import Array, Floats, Pose
from prism_core.settings import Obstacle, Settings
from prism_core.tools import GripperStatus
from prism_planner.estimate.obstacles import ObstacleTracker
from prism_planner.estimate.payload import PayloadFilter
from prism_planner.estimate.situation import Situation, pressure
from prism_planner.estimate.wrench import Wrists
from prism_planner.world.scene import Scene

PRESSING, RELEASED = 7.0, 2.5  # N on both palms, at which they begin and cease to hold
NEAR = 0.04  # m from the payload, within which a tool may be touching it
JUMP, FASTEST = 0.03, 1.0  # m, and m/s on top of that: more is a tracker that has mistaken a marker
HIDDEN_SECONDS = 2.0  # how much longer a pose may be missing while the payload is held


class Estimator:
    def __init__(self, scene: Scene, obstacles: Sequence[Obstacle], settings: Settings, start: Pose) -> None:
        """Where a tracker gives positions alone, things are turned as `start` and the `obstacles` say."""
        self._scene, self._settings, self._start = scene, settings, start
        self._unturned = {each.name: each for each in obstacles if settings.pose_source(each.name).position_only}
        self._obstacles = ObstacleTracker(obstacles, [each.name for each in obstacles if settings.tracks(each)])
        self.wrists = Wrists(scene.tools)
        self._payload: PayloadFilter | None = None
        self._holding = np.zeros(2, bool)
        self._last_seen: Mapping[str, StampedPose] = {}
        self._jumped: str | None = None

    def update(self, observation: Observation, goal: Pose, first_goal: Pose, home: Floats) -> Situation:
        scene, time, arms = self._scene, observation.time, observation.arms
        self._jumped, self._last_seen = _jump(self._last_seen, observation.objects), dict(observation.objects)
        seen = None if self._jumped else observation.objects.get("payload")
        if seen and scene.payload.is_round:
            seen = StampedPose(seen.time, Pose.at(seen.pose.position))
        if self._payload is None:
            if seen is None:
                raise InputError("no pose of `payload` has been observed")
            position_only = self._settings.pose_source("payload").position_only
            first = Pose(seen.pose.position, self._start.rotation) if position_only else seen.pose
            self._payload = PayloadFilter(StampedPose(seen.time, first), position_only)

        now_and_soon = scene.flanges(np.array([arms.position, arms.position + 1e-3 * arms.velocity]))
        flanges, tips = Pose(*(part[0] for part in now_and_soon)), now_and_soon.apply(scene.tools.tips.position)
        tools, tool_velocity = flanges @ scene.tools.tips, (tips[1] - tips[0]) / 1e-3
        payload = self._payload.update(time, tools, self._holding, seen)
        if scene.payload.is_round:
            payload = Pose.at(payload.position)
        near = scene.payload.distance(payload, tools.position) < NEAR
        forces = self.wrists.forces(flanges, arms.wrenches, free=~near & ~self._holding)
        self._holding = self._holders(observation, tools, forces) & near

        objects = dict(observation.objects)
        for name in objects.keys() & self._unturned.keys():
            turned = Pose(objects[name].pose.position, self._unturned[name].pose.rotation)
            objects[name] = StampedPose(objects[name].time, turned)
        obstacles, obstacle_velocity = self._obstacles.update(time, objects)
        return Situation(
            time=time,
            angles=arms.position,
            velocity=arms.velocity,
            tools=tools,
            tool_velocity=tool_velocity,
            forces=forces,
            grippers=arms.grippers,
            holding=self._holding,
            payload=payload,
            payload_velocity=self._holding @ tool_velocity / max(1, self._holding.sum()),
            in_hand=tools.inverse() @ payload,
            height=scene.height(payload),
            obstacles=obstacles,
            obstacle_velocity=obstacle_velocity,
            goal=goal,
            first_goal=first_goal,
            home=home,
        )

    @property
    def tracks_obstacles(self) -> bool:
        return bool(self._obstacles.seen)

    def untrusted(self, time: float) -> str | None:
        """Names an object whose pose is too old to plan on, or has just jumped further than anything could move."""
        if self._jumped:
            return self._jumped
        stamps = {name: seen[-1].time if seen else None for name, seen in self._obstacles.seen.items()}
        for name, stamp in (stamps | {"payload": self._payload.stamp if self._payload else None}).items():
            if stamp is None:
                return f"no pose of `{name}` has been observed"
            allowed = self._settings.pose_source(name).max_age_s
            if time - stamp > allowed + HIDDEN_SECONDS * (name == "payload" and self._holding.any()):
                return f"the pose of `{name}` is {time - stamp:.2f} s old: has its tracker lost it?"
        return None

    def _holders(self, observation: Observation, tools: Pose, forces: Floats) -> Array:
        if self._scene.tools.grip:
            return np.array([gripper.status == GripperStatus.HOLDING for gripper in observation.arms.grippers])
        return np.full(2, pressure(forces, tools).min() > (RELEASED if self._holding.any() else PRESSING))


def _jump(before: Mapping[str, StampedPose], after: Mapping[str, StampedPose]) -> str | None:
    for name in before.keys() & after.keys():
        seconds, metres = after[name].time - before[name].time, after[name].pose.distance(before[name].pose)
        if metres > JUMP + FASTEST * abs(seconds):
            return f"the pose of `{name}` jumped {metres:.2f} m in {seconds:.2f} s"
    return None
