"""From observations to a state."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from prism_core.errors import InputError
from prism_core.failures import BAD_SENSOR, TRACKING
from prism_core.limits import Limits
from prism_core.observation import Observation, Occupancy, StampedPose
from prism_core.plan import Plan
from prism_core.pose import Array, Floats, Pose
from prism_core.robot.tools import GripperStatus
from prism_core.settings import Settings
from prism_core.spline import TICK
from prism_planner.estimate.grippers import Grippers
from prism_planner.estimate.load import Scales
from prism_planner.estimate.mounted import Mounted
from prism_planner.estimate.objects import ObjectTracker
from prism_planner.estimate.obstacles import ObstacleTracker, with_boxes
from prism_planner.estimate.palms import Palms
from prism_planner.estimate.screening import PoseScreen
from prism_planner.estimate.tracking import Tracking
from prism_planner.estimate.wrench import Wrists
from prism_planner.scene.scene import Layout, Scene
from prism_planner.scene.state import Choice, Load, State

HIDDEN_SECONDS = 2.0  # how much longer an object's pose may be missing while it is held


class Estimator:
    """Lasts for one layout, so that what it has learnt of the sensors and the grip carries over from job to job.

    Attributes:
        poses: Each object's, as last estimated.
        tracks_obstacles: Whether any obstacle may move.
        constrained: Set by the caller, while a tool is meant to press on something that does not yield.
    """

    def __init__(
        self,
        scene: Scene,
        layout: Layout,
        settings: Settings,
        squeeze: Callable[[str, Load | None], float],
        grasps: Callable[[State], Pose],
    ) -> None:
        """Palms press on an object with the `squeeze` for its load, N, at the `grasps` (arms,) in the subject's frame.

        Where a tracker gives positions alone, things are turned as the layout says.
        """
        self._scene, self._settings, self._grasps, self._starts = scene, settings, grasps, layout.starts
        placed = {**layout.starts, **{each.name: each.pose for each in layout.obstacles}}
        self._unturned = {name: at.rotation for name, at in placed.items() if settings.pose_source(name).position_only}
        spheres = [each.name for each in layout.obstacles if each.shape == "sphere"]
        self._screen = PoseScreen({*self._unturned, *spheres, *(n for n, b in scene.objects.items() if b.is_round)})
        self._obstacles = ObstacleTracker(layout.obstacles, settings.tracked((), layout.obstacles))
        tracked = settings.tracked(scene.objects, ())
        self._objects: dict[str, ObjectTracker | Mounted] = {
            name: ObjectTracker(scene, name, name in self._unturned)
            if name in tracked and not body.joint
            else Mounted(scene, name, layout.starts[name], name in tracked)
            for name, body in scene.objects.items()
        }
        self._scales = {name: Scales(body) for name, body in scene.objects.items()}
        self.poses, self._outlines, self._subject = dict[str, Pose](), dict[str, Pose](), scene.first
        self._limits = Limits.of(settings)
        self._tracking, self._wrists = Tracking(scene.robot), Wrists(scene.tools)
        pressing = not scene.tools.grip and len(scene.robot.arms) > 1
        self._holds = {
            name: Palms(scene, name, partial(squeeze, name), self._wrists)
            if pressing
            else Grippers(scene, name, self._wrists)
            for name in scene.objects
        }
        self._occupancy: Occupancy | None = None
        self.tracks_obstacles, self._coupled = bool(self._obstacles.seen or settings.clouds), self._any([])
        self.constrained = False
        self._strayed: str | None = None

    def restart(self) -> None:
        """For a new job: the sensors may have been zeroed, and the arms moved by hand."""
        self._wrists.zero_again()
        self._tracking.restart()
        for hold in self._holds.values():
            hold.fault = None

    def update(
        self, observation: Observation, running: Plan, goal: Pose, first_goal: Pose, home: Floats, choice: Choice
    ) -> State:
        """The state at the start of the `running` plan's present period. The subject is what is held, or the first.

        Raises InputError if an object has never been seen.
        """
        scene, arms = self._scene, observation.arms
        time, angles, velocity = self._joints(observation, running)
        angles = self._limits.on_stops(angles)
        now_and_soon = scene.flanges(np.array([angles, angles + 1e-3 * velocity]))
        flanges, tips = Pose(*(part[0] for part in now_and_soon)), now_and_soon.apply(scene.tools.tips.position)
        tools, grippers = flanges @ scene.tools.tips, arms.grippers[: len(scene.robot.arms)]

        seen = self._screen.believable(time, observation.objects)
        for name in seen.keys() & self._unturned.keys():
            seen[name] = StampedPose(seen[name].time, Pose(seen[name].pose.position, self._unturned[name]))
        for name, tracker in self._objects.items():
            if name not in seen and tracker.stamp is None:
                raise InputError(self._screen.flaw or f"no pose of `{name}` has been observed")
        objects = {}
        self.poses = self.poses or {
            name: seen[name].pose if name in seen else self._starts[name] for name in self._objects
        }
        for name, tracker in self._objects.items():
            objects[name] = tracker.update(time, tools, seen.get(name), self.poses, watched=name == self._subject)
            self.poses[name] = objects[name].pose
        obstacles, obstacle_velocity = self._obstacles.update(time, seen)
        if self._settings.clouds:
            self._occupancy = observation.occupancy or self._occupancy
            obstacles, obstacle_velocity = with_boxes(obstacles, obstacle_velocity, self._occupancy)

        busy = self._any([each.near | each.held_by for each in objects.values()])
        now = State(
            time=time,
            angles=angles,
            velocity=velocity,
            delays=self._tracking.delays,
            tools=tools,
            tool_velocity=(tips[1] - tips[0]) / 1e-3,
            forces=self._wrists.forces(scene.robot.by_arm(angles), flanges, arms.wrenches, free=~busy),
            grippers=grippers,
            objects=objects,
            subject=scene.first,
            obstacles=obstacles,
            obstacle_velocity=obstacle_velocity,
            goal=self._objects[scene.first].goal(goal) if objects else goal,
            first_goal=first_goal,
            home=home,
            choice=choice,
        )
        closed = scene.tools.grip and all(each.status != GripperStatus.OPEN for each in grippers)
        shut = np.array([each.status != GripperStatus.OPEN for each in grippers])
        self._coupled = self._any([each.near & shut for name, each in objects.items() if scene.objects[name].joint])
        self._coupled |= closed and any(each.near.sum() > 1 for each in objects.values())
        return self._with_holders(now, flanges, arms.wrenches[:, 3:]) if objects else now

    def hold(self, now: State, pressing: bool) -> Pose:
        """(arms,) the subject's frame as each tool should see it. `pressing` says that palms are meant to be on it."""
        self._subject = now.subject
        for name, hold in self._holds.items():
            hold.closing = pressing and name == now.subject
        return self._holds[now.subject].hold(now, self._on_outline(now)) if now.objects else now.in_hand

    def distrust_forces(self, fault: str) -> None:
        """Until the next job, keep hold by geometry alone."""
        for hold in self._holds.values():
            hold.fault = fault

    def sensor_fault(self, now: State) -> str | None:
        """Why a wrist's force cannot be believed."""
        if own := self._wrists.fault(needed=self._any([each.near for each in now.objects.values()])):
            return f"{BAD_SENSOR}: {own}"
        return next((hold.fault for hold in self._holds.values() if hold.fault), None)

    def tracking_fault(self) -> str | None:
        """Names a joint that does not follow its commands."""
        return self._strayed and f"{TRACKING}: {self._strayed}"

    def unsure_of_obstacles(self, now: State) -> bool:
        """Whether it is too early to say which of them move."""
        return self._obstacles.unsure(now.time)

    def untrusted(self, now: State) -> str | None:
        """Names a cloud or an object whose pose is too old to plan on, or cannot be right."""
        if self._screen.flaw:
            return self._screen.flaw
        stamps = {name: seen[-1].time if seen else None for name, seen in self._obstacles.seen.items()}
        for name, stamp in (stamps | {name: each.seen for name, each in now.objects.items()}).items():
            if stamp is None:
                return f"no pose of `{name}` has been observed"
            if now.time - stamp > self._settings.pose_source(name).max_age_s + HIDDEN_SECONDS * (name in now.held):
                frame = self._settings.pose_source(name).frame
                advice = f"has the transform to `{frame}` stopped?" if frame else "has its tracker lost it?"
                return f"the pose of `{name}` is {now.time - stamp:.2f} s old: {advice}"
        for number, cloud in enumerate(self._settings.clouds):
            if self._occupancy is None:
                return f"no cloud of {cloud.topic} has been observed"
            if (age := now.time - self._occupancy.times[number]) > cloud.max_age_s:
                return f"the cloud on {cloud.topic} is {age:.2f} s old: has its camera stopped?"
        return None

    def _any(self, by_object: list[Array]) -> Array:
        return np.any([np.zeros(len(self._scene.robot.arms), bool), *by_object], axis=0)

    def _joints(self, observation: Observation, running: Plan) -> tuple[float, Floats, Floats]:
        """The time, angles and velocities. Rollouts begin on the plan's grid, so they are taken back along it."""
        arms, time = observation.arms, observation.time
        self._strayed = self._tracking.update(running, time, arms.position, self._coupled | self.constrained)
        # Arms that bend each other are measured where the object holds them. Their force follows from the commands.
        angles, began = arms.position - self._tracking.bend, running.from_tick(round(time / TICK)).start_time
        if abs(time - began) < TICK / 2:
            return time, angles, arms.velocity
        back = np.diff(running.position([time, began]), axis=0), np.diff(running.velocity([time, began]), axis=0)
        return began, angles + back[0][0], arms.velocity + back[1][0]

    def _with_holders(self, now: State, flanges: Pose, torques: Floats) -> State:
        """A tool can hold one object: what it holds already, or else the last phase's, or else the nearest."""
        ranks = [
            np.where(
                each.held_by,
                -2,
                np.where(each.near, -1 if name == self._subject else self._objects[name].distances, np.inf),
            )
            for name, each in now.objects.items()
        ]
        first, objects = np.argmin(ranks, axis=0), dict(now.objects)
        for number, (name, each) in enumerate(now.objects.items()):
            if name != self._subject and not (each.near.any() or each.held_by.any()):
                objects[name] = each._replace(load=load) if (load := self._scales[name].load) else each
                continue
            hold, scales, about = self._holds[name], self._scales[name], now.about(name)
            scales.update(about, flanges, torques, self._wrists.noise)
            hold.load = scales.load
            held_by = hold.update(about, self._on_outline(about), each.near & (first == number))
            self._objects[name].held_by = held_by
            objects[name] = each._replace(held_by=held_by, undersize=hold.surface, load=scales.load)
        now = replace(now, objects=objects)
        return now.about(self._subject if self._subject in now.held else now.held[0]) if now.held else now

    def _on_outline(self, now: State) -> Pose:
        """A ball is taken at its true centre."""
        grasps, body = self._grasps(now), self._scene.objects[now.subject]
        if self._scene.any_objects:  # a hold outlasts the stage, and the job, that chose it
            chosen = now.subject == self._subject and now.choice.grasps
            grasps = self._outlines[now.subject] = chosen or self._outlines.get(now.subject, grasps)
        return grasps.shifted((0, 0, self._objects[now.subject].raised)) if body.is_round else grasps
