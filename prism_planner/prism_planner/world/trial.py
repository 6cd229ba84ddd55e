"""One seeded episode on the plant's side: the plant, its sensors, its goal, and the verdict."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from prism_core.errors import InputError
from prism_core.limits import RATES, Limits
from prism_core.observation import ArmState
from prism_core.pose import Floats, Pose
from prism_core.robot.tools import GripperCommand
from prism_core.safety.supervisor import WATCH_TICKS, Supervisor
from prism_core.solids import Solids
from prism_core.spline import TICK
from prism_planner.guide.reachability import Reachability
from prism_planner.scene.scene import Layout
from prism_planner.tasks.jobs import Job
from prism_planner.tasks.task import Task
from prism_planner.tasks.task_base import TaskBase
from prism_planner.user_code import blamed
from prism_planner.world import disturbances
from prism_planner.world.camera import DepthCamera
from prism_planner.world.judge import Judge
from prism_planner.world.plant import Plant

START_SPREAD = 0.1  # rad on every joint
START_GAP = 0.005  # m that the arms start clear of everything
OVERSTATED = 0.015  # m by which the planner's shapes may be larger than the plant's
HOLD_TICKS = 250  # for which success must last
WARM_UP_TICKS = 50  # at rest before the episode, so that poses have arrived and contacts have settled


class Verdict(NamedTuple):
    """`failure` begins with one of a few causes, then a colon. `seconds` includes the time that success must hold."""

    failure: str | None
    seconds: float


class Trial:
    """Steps the plant, reads its sensors, and judges each job.

    Attributes:
        arms: As the sensors last gave them. They and `sensors.objects` are renewed every WATCH_TICKS.
        camera: If the settings have one.
        given_goal: A user's goal, to judge by in place of the seed's `goal`.
        verdict: On the job that was last begun, once there is one.
        limit_use: (3,) the peak share of the velocity, acceleration and jerk limits in any command.
    """

    def __init__(self, task: TaskBase, seed: int, layout: Layout, home: Floats, survey: Reachability) -> None:
        settings, rough = task.settings, task.settings.conditions == "rough"
        self._task, self._home, self._limits = task, home, Limits.of(settings)
        physics_rng, start_rng, sensor_rng, goal_rng = (np.random.default_rng([seed, k]) for k in range(1, 5))
        for name, body in task.scene.objects.items():
            if not (task.has_goal or body.joint or settings.pose_source(name).start):
                raise InputError(f"objects.{name}: in simulation it needs a `start`")
        physics = disturbances.draw_physics(task.scene, rough, physics_rng)
        angles = self._start(layout, survey, start_rng)
        self.plant = Plant(task.scene, layout.obstacles, physics, angles, layout.starts)
        self.plant.data.time = -WARM_UP_TICKS * TICK
        self.judge = Judge(self.plant)
        self.object_names = settings.tracked(task.scene.objects, layout.obstacles)
        self.sensors = disturbances.Sensors(self.plant, self.object_names, rough, sensor_rng)
        self.camera = DepthCamera(self.plant.model, settings.camera, seed) if settings.camera else None
        self.goal, self._next_goal = layout.goal, None
        if rough and isinstance(task, Task) and not task.needs_more_arms:
            self._next_goal = disturbances.moved_goal(task, layout, goal_rng)
        self._goal_delay = goal_rng.uniform(*disturbances.GOAL_MOVE_DELAY)
        self._commands: deque[Floats] = deque([np.zeros_like(angles)] * 2, maxlen=WATCH_TICKS + 2)
        self._checks = self._checks_over = 0
        self._job: Job | None = None
        self.verdict: Verdict | None = None
        self.given_goal: Pose | None = None
        self.tick, self.limit_use = -WARM_UP_TICKS, np.zeros(3)
        while self.tick < 0:
            self.step(np.zeros_like(angles), (GripperCommand.KEEP,) * len(task.scene.robot.arms))

    @property
    def time(self) -> float:
        """Since the episode began, s."""
        return self.tick * TICK

    @property
    def time_over_limits(self) -> float:
        """The share of the episode, in pieces of 10 ms, in which a command broke a limit. Only a baseline's can."""
        return float(self._checks_over / max(1, self._checks))

    def begin(self, job: Job) -> None:
        """Judge from now on."""
        self._job, self._began, self._unmet, self.verdict = job, self.tick, self.tick, None
        self._milestones = deque(job.milestones)

    def fail(self, failure: str) -> None:
        """Make this the verdict, unless there is one already or no job has begun."""
        if self._job and not self.verdict:
            self.verdict = Verdict(failure, (self.tick - self._began) * TICK)

    def advance(self, supervisor: Supervisor, on_tick: Callable[[Floats], None] | None = None) -> None:
        """Run WATCH_TICKS of a supervisor's commands and let it watch the arms. `on_tick` follows each command."""
        for _ in range(WATCH_TICKS):
            command = supervisor.command()
            self.step(command, supervisor.grippers)
            if on_tick:
                on_tick(command)
        supervisor.watch(self.arms)
        self.heed(supervisor)

    def heed(self, supervisor: Supervisor) -> None:
        """Fail if the supervisor has stopped the arms."""
        if supervisor.fault:
            self.fail(f"supervisor fault: {supervisor.fault}")

    def step(self, command: Floats, grippers: tuple[GripperCommand, ...], judged: bool = True) -> None:
        """One tick. A caller whose commands do not come one a tick passes them to `judge_commands` itself."""
        self.plant.step(command, grippers)
        self._commands.append(command)
        self.tick += 1
        if failure := self.judge.check():
            self.fail(failure)
        if self.tick % WATCH_TICKS == 0:
            self._sense()
            if judged:
                self.judge_commands(np.array(self._commands))
            if self._job and not self.verdict:
                self._check_success(self._job)

    def _sense(self) -> None:
        self.arms: ArmState = self.sensors.arms(self.plant.arms())
        for name in self.object_names:
            self.sensors.see(self.time, name, self.plant.pose(name))

    def judge_commands(self, commands: Floats) -> None:
        """Check three or more commands in a row, (ticks, joints) in rad/s, against the limits."""
        use = self._limits.use(commands)
        self.limit_use = np.maximum(self.limit_use, use)
        self._checks_over, self._checks = self._checks_over + (use.max() > 1), self._checks + 1
        if not self._task.settings.planner.keeps_limits:
            return
        if use.max() > 1:
            self.fail(f"limit: a command reached {use.max():.3f} times the {RATES[use.argmax()]} limit")
        elif breach := self._limits.position_breach(self.plant.commanded):
            self.fail(f"limit: {breach}")

    @blamed()
    def _check_success(self, job: Job) -> None:
        truth = self.judge.truth(self.given_goal or self.goal)
        while self._milestones and self._milestones[0](truth, self._home):
            self._milestones.popleft()
        met = not self._milestones and job.succeeded(truth, self._home)
        if self._next_goal and truth.first.held_by and not truth.first.on_table:
            self._goal_delay -= WATCH_TICKS * TICK
            if self._goal_delay <= 0 or met:  # a quick arrival does not escape the move
                self.goal, self._next_goal, met = self._next_goal, None, False
        self._unmet = self._unmet if met else self.tick
        if violation := self._task.violation(truth):
            self.fail(violation)
        elif self.tick - self._unmet > HOLD_TICKS:
            self.verdict = Verdict(None, (self.tick - self._began) * TICK)
        elif (self.tick - self._began) * TICK >= (limit := job.time_limit_s or self._task.parameters.time_limit_s):
            self.fail(f"time limit: not done in {limit:g} s")

    def _start(self, layout: Layout, survey: Reachability, rng: np.random.Generator) -> Floats:
        """As stated, or home ± 0.1 rad on every joint: the first draw that is within the limits and touches nothing."""
        if stated := self._task.parameters.start_joints:
            if len(stated) != len(self._home):
                raise InputError(f"task.start_joints: expected {len(self._home)} angles, received {len(stated)}")
            if breach := self._limits.position_breach(np.array(stated)):
                raise InputError(f"task.start_joints: {breach}")
            if survey.least_gap(np.array([stated]), layout.starts, Solids.of(layout.obstacles))[0] < -OVERSTATED:
                raise InputError("task.start_joints: there the arms touch something")
            return np.array(stated)
        draws = self._home + rng.uniform(-START_SPREAD, START_SPREAD, (64, len(self._home)))
        draws = np.clip(draws, self._limits.lower, self._limits.upper)
        clear = survey.least_gap(draws, layout.starts, Solids.of(layout.obstacles)) > START_GAP
        if not clear.any():
            keys = " and ".join(f"cell.{side}.home" for side in self._task.scene.robot.sides)
            raise InputError(f"in the home pose, the arms touch something: see {keys}")
        return draws[clear.argmax()]
