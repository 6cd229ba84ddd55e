"""One episode, with planner, supervisor and plant in lockstep: no plan is ever late, whatever the machine."""

from collections.abc import Callable

import numpy as np

from prism_core.errors import InputError
from prism_core.observation import Observation
from prism_core.pose import Floats, Pose
from prism_core.safety.supervisor import WATCH_TICKS, Supervisor
from prism_core.spline import TICK, TICKS_PER_PERIOD
from prism_planner.planner import Planner
from prism_planner.status import Status
from prism_planner.user_code import blamed
from prism_planner.world.trial import Trial, Verdict
from prism_tuning.results import Result, summarise

LIFTED = 0.1  # m; `put_down` takes over from its scene's task at this height


class Episode:
    """Runs jobs in one seeded scene.

    Attributes:
        on_cycle: Called after each planning cycle's ticks have run.
        cycles: When each planning cycle of the last job began, and what it did.
        scenery: After each cycle: the tick, the goal, and where the moving obstacles are.
        wrist_forces: At every WATCH_TICKS, the wrists' raw forces (2, 3), N.
    """

    def __init__(self, planner: Planner, seed: int, on_cycle: Callable[["Episode"], None] | None = None) -> None:
        planner.reset(seed)
        self.planner, self.seed, self.on_cycle = planner, seed, on_cycle
        self.trial = Trial(planner.task, seed, planner.layout, planner.home, planner.survey)
        self.supervisor = Supervisor(
            planner.settings, planner.task.scene.tools, lenient=not planner.settings.planner.keeps_limits
        )
        if refusal := self.supervisor.arm(self.trial.arms):
            raise InputError(f"cannot start: {refusal}")
        self.cycles: list[tuple[float, Status]] = []
        self._trace: dict[str, list[Floats]] = {"ctrl": [], "qpos": [], "command": []}
        self.wrist_forces: list[Floats] = []
        self.scenery: list[tuple[int, Pose, Floats]] = []
        self._state0 = self.trial.plant.state()

    @property
    def time(self) -> float:
        return self.trial.tick * TICK

    def run(self, job: str) -> Result:
        """`home` and `put_down` need something to undo, so their scene's task runs first, untimed."""
        task, height = self.planner.task, self.planner.task.scene.height
        job, verdict = self.planner.job_named(job), None
        if job == "put_down":
            verdict = self.perform(task.name, lambda: height(self.trial.plant.pose("payload")) > LIFTED)
        elif job == "home":
            verdict = self.perform(task.name)
            if verdict and not verdict.failure and self.trial.judge.airborne:
                verdict = self.perform("put_down")
        if not (verdict and verdict.failure):
            verdict = self.perform(job)
        assert verdict
        return summarise(job, self.seed, verdict, self.trial, self.planner, self.cycles)

    @blamed()
    def perform(self, job: str, until: Callable[[], bool] = lambda: False) -> Verdict | None:
        """Run a job to its verdict, or `until` says so, and then on to rest."""
        planner, trial = self.planner, self.trial
        planner.begin(job)
        trial.begin(planner.jobs[job])
        self.cycles.clear()
        while not (trial.verdict or until()):
            began = self.time
            self.cycle()
            self.cycles.append((began, planner.status))
            if planner.status.fault:
                trial.fail(planner.status.fault)
        planner.stop()
        while not (self.supervisor.at_rest and (planner.status.settled or self.supervisor.fault)):
            self.cycle()
        self.cycle()  # so that the trace ends on commands of zero
        return trial.verdict

    def observe(self) -> Observation:
        return Observation(self.time, self.trial.arms, dict(self.trial.sensors.objects), self.trial.goal)

    def cycle(self) -> None:
        """Plan from what the sensors say now, and run the ticks until that plan takes effect."""
        supervisor, trial = self.supervisor, self.trial
        plan = self.planner.step(self.observe(), supervisor.plan)
        if refusal := supervisor.submit(plan):
            trial.fail(f"refused plan: {refusal}")
        for _ in range(plan.latency_periods * TICKS_PER_PERIOD):
            command = supervisor.command()
            trial.step(command, supervisor.grippers)
            for name, values in (
                ("ctrl", trial.plant.data.ctrl),
                ("qpos", trial.plant.data.qpos),
                ("command", command),
            ):
                self._trace[name].append(values.copy())
            if trial.tick % WATCH_TICKS == 0:
                supervisor.watch(trial.arms)
                self.wrist_forces.append(trial.arms.wrenches[:, :3])
            if supervisor.fault:
                trial.fail(f"supervisor fault: {supervisor.fault}")
        self.scenery.append((trial.tick, trial.goal, trial.plant.data.mocap_pos.copy()))
        if self.on_cycle:
            self.on_cycle(self)

    def trace(self) -> dict[str, Floats]:
        """`state0`, and for each plant step `ctrl`, `qpos` after it, and `command`."""
        return {"state0": self._state0} | {name: np.array(rows) for name, rows in self._trace.items()}
