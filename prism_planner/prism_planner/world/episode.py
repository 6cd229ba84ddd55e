"""One episode, with planner, supervisor and plant in lockstep: no plan is ever late, whatever the machine."""

from collections.abc import Callable

import numpy as np

from prism_core.errors import InputError
from prism_core.observation import Observation
from prism_core.pose import Floats, Pose
from prism_core.safety.supervisor import WATCH_TICKS, Supervisor
from prism_core.spline import TICKS_PER_PERIOD
from prism_planner.planner import Planner
from prism_planner.status import Status
from prism_planner.user_code import blamed
from prism_planner.world.camera import RATE
from prism_planner.world.trial import Trial, Verdict


class Episode:
    """Runs a planner's jobs in one seeded scene.

    Attributes:
        on_cycle: Called after each planning cycle's ticks have run.
        cycles: When each planning cycle of the last job began, and what it did.
        scenery: After each cycle: the tick, the goal, and where the moving obstacles are.
        wrist_forces: At every WATCH_TICKS, the wrists' raw forces (arms, 3), N.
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
        if len(planner.settings.clouds) > bool(self.trial.camera):
            raise InputError("clouds: outside ROS, the only cloud is that of a simulated `camera`")
        self._map, self._filmed = planner.new_map(), -np.inf
        self._film()

    @property
    def time(self) -> float:
        """The episode's clock, s."""
        return self.trial.time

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
        """What the sensors say now."""
        return Observation(
            self.time, self.trial.arms, dict(self.trial.sensors.objects), self.trial.goal, self._map.occupancy
        )

    def cycle(self) -> None:
        """Plan from what the sensors say now, and run the ticks until that plan takes effect."""
        supervisor, trial = self.supervisor, self.trial
        plan = self.planner.step(self.observe(), supervisor.plan)
        self._film()  # so a cloud is a cycle late
        if refusal := supervisor.submit(plan):
            trial.fail(f"refused plan: {refusal}")
        for _ in range(plan.latency_periods * TICKS_PER_PERIOD // WATCH_TICKS):
            trial.advance(supervisor, self._record)
            self.wrist_forces.append(trial.arms.wrenches[:, :3])
        self.scenery.append((trial.tick, trial.goal, trial.plant.data.mocap_pos.copy()))
        if self.on_cycle:
            self.on_cycle(self)

    def trace(self) -> dict[str, Floats]:
        """`state0`, and for each plant step `ctrl`, `qpos` after it, and `command`."""
        return {"state0": self._state0} | {name: np.array(rows) for name, rows in self._trace.items()}

    def _film(self) -> None:
        trial, data = self.trial, self.trial.plant.data
        if trial.camera:
            self._map.note(self.time, trial.arms.position, {n: each.pose for n, each in trial.sensors.objects.items()})
            if self.time >= self._filmed + 1 / RATE - 1e-6:
                self._filmed, points = self.time, trial.camera.render(data.qpos, data.mocap_pos)
                self._map.take(0, self.time, points[::2, ::2].reshape(-1, 3), trial.camera.pose)

    def _record(self, command: Floats) -> None:
        data = self.trial.plant.data
        for name, values in ("ctrl", data.ctrl), ("qpos", data.qpos), ("command", command):
            self._trace[name].append(values.copy())
