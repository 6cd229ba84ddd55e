"""From observations to a situation."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from prism_core.errors import InputError
from prism_core.observation import Observation, StampedPose
from prism_core.pose import Floats, Pose
from prism_core.robot.tools import GripperStatus
from prism_core.settings import Settings
from prism_core.settings.shapes import Obstacle
from prism_planner.estimate.grippers import Grippers
from prism_planner.estimate.obstacles import ObstacleTracker
from prism_planner.estimate.palms import Palms
from prism_planner.estimate.payload import SIZE_TOLERANCE, PayloadFilter, RestingHeight
from prism_planner.estimate.screening import PoseScreen
from prism_planner.estimate.wrench import Wrists
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import State
from prism_planner.status import BAD_SENSOR

NEAR = 0.03  # m from the largest payload that is accepted, within which a tool may be touching it
HIDDEN_SECONDS = 2.0  # how much longer a pose may be missing while the payload is held


class Estimator:
    """Attributes:
    grasp: Follows and regulates the tools' hold on the payload.
    """

    def __init__(
        self,
        scene: Scene,
        obstacles: Sequence[Obstacle],
        settings: Settings,
        start: Pose,
        squeeze: float,
        grasps_for: Callable[[Pose, Pose], Pose],
    ) -> None:
        """Where a tracker gives positions alone, things are turned as `start` and the `obstacles` say."""
        self._scene, self._settings, self._start, self._grasps_for = scene, settings, start, grasps_for
        self._unturned = {each.name: each for each in obstacles if settings.pose_source(each.name).position_only}
        self._obstacles = ObstacleTracker(obstacles, [each.name for each in obstacles if settings.tracks(each)])
        unturning = {*self._unturned, *(each.name for each in obstacles if each.shape == "sphere")}
        if scene.payload.is_round or settings.pose_source("payload").position_only:
            unturning.add("payload")
        self._screen, self._rest = PoseScreen(unturning), RestingHeight(scene)
        self.wrists = Wrists(scene.tools)
        self.grasp = Grippers(scene, self.wrists) if scene.tools.grip else Palms(scene, squeeze, self.wrists)
        self._payload: PayloadFilter | None = None
        self._holding, self._near = np.zeros(2, bool), np.zeros(2, bool)
        self._open = True
        self._reach = NEAR + SIZE_TOLERANCE * scene.equipment.reach

    def update(self, observation: Observation, goal: Pose, first_goal: Pose, home: Floats, delays: Floats) -> State:
        scene, time, arms = self._scene, observation.time, observation.arms
        objects = self._screen.believable(time, observation.objects)
        flanges_now_and_soon = scene.flanges(np.array([arms.position, arms.position + 1e-3 * arms.velocity]))
        flanges = Pose(*(part[0] for part in flanges_now_and_soon))
        tools = flanges @ scene.tools.tips
        tool_velocity = (flanges_now_and_soon.apply(scene.tools.tips.position)[1] - tools.position) / 1e-3

        self._open = any(gripper.status == GripperStatus.OPEN for gripper in arms.grippers)
        payload, seen = self._payload_at(time, tools, objects.get("payload"))
        self._near = scene.payload.distance(payload, tools.position) < self._reach
        forces = self.wrists.forces(arms.position, flanges, arms.wrenches, free=~self._near & ~self._holding)

        for name in objects.keys() & self._unturned.keys():
            turned = Pose(objects[name].pose.position, self._unturned[name].pose.rotation)
            objects[name] = StampedPose(objects[name].time, turned)
        obstacles, obstacle_velocity = self._obstacles.update(time, objects)
        now = State(
            time=time,
            angles=arms.position,
            velocity=arms.velocity,
            delays=delays,
            tools=tools,
            tool_velocity=tool_velocity,
            forces=forces,
            grippers=arms.grippers,
            near=self._near,
            holding=self._holding,
            payload=payload,
            payload_seen=seen,
            payload_velocity=self._holding @ tool_velocity / max(1, self._holding.sum()),
            in_hand=tools.inverse() @ payload,
            height=scene.height(payload),
            obstacles=obstacles,
            obstacle_velocity=obstacle_velocity,
            goal=self._rest.goal(goal),
            first_goal=first_goal,
            home=home,
        )
        self._holding = self.grasp.update(now, self._grasps(now))
        return replace(now, holding=self._holding, undersize=self.grasp.surface)

    def hold(self, now: State) -> Pose:
        """(2,) the payload's frame as each tool should see it."""
        return self.grasp.hold(now, self._grasps(now))

    @property
    def coupled(self) -> bool:
        """Whether two grippers hold the payload or are about to, so that each arm may bend the other."""
        return self._scene.tools.grip and bool(self._near.all()) and not self._open

    @property
    def tracks_obstacles(self) -> bool:
        return bool(self._obstacles.seen)

    def force_fault(self) -> str | None:
        """Why a wrist's force cannot be believed."""
        own = self.wrists.fault(needed=self._near)
        return f"{BAD_SENSOR}: {own}" if own else self.grasp.fault

    def untrusted(self, time: float) -> str | None:
        """Names an object whose pose is too old to plan on, or cannot be right."""
        if self._screen.flaw:
            return self._screen.flaw
        stamps = {name: seen[-1].time if seen else None for name, seen in self._obstacles.seen.items()}
        for name, stamp in (stamps | {"payload": self._payload.stamp if self._payload else None}).items():
            if stamp is None:
                return f"no pose of `{name}` has been observed"
            allowed = self._settings.pose_source(name).max_age_s
            if time - stamp > allowed + HIDDEN_SECONDS * (name == "payload" and self._holding.any()):
                return f"the pose of `{name}` is {time - stamp:.2f} s old: has its tracker lost it?"
        return None

    def _payload_at(self, time: float, tools: Pose, seen: StampedPose | None) -> tuple[Pose, float]:
        """Its pose, and when it was last seen."""
        is_round, position_only = self._scene.payload.is_round, self._settings.pose_source("payload").position_only
        if seen:
            given = self._start.rotation if position_only else seen.pose.rotation
            pose = Pose.at(seen.pose.position) if is_round else Pose(seen.pose.position, given)
            seen = StampedPose(seen.time, self._rest.corrected(pose, untouched=not self._near.any()))
        if self._payload is None:
            if seen is None:
                raise InputError(self._screen.flaw or "no pose of `payload` has been observed")
            self._payload = PayloadFilter(seen, position_only)
        pose = self._payload.update(time, tools, self._holding, seen)
        return Pose.at(pose.position) if is_round else pose, self._payload.stamp

    def _grasps(self, now: State) -> Pose:
        grasps = self._grasps_for(now.payload, now.tools)
        return grasps.shifted((0, 0, self._rest.offset)) if self._scene.payload.is_round else grasps
