"""The bridge's side of the arm processes: it starts, engages, feeds and replaces them."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing import Pipe

from prism_bridge.addresses import addresses
from prism_bridge.arms.shared_memory import NO_STOP, SharedMemory
from prism_bridge.arms.stream import Engage, Setup
from prism_core.observation import ArmState
from prism_core.plan import Plan
from prism_core.robot.tools import Tools
from prism_core.settings import Settings

RESTART_PAUSE = 1.5  # s between attempts to connect
PATIENCE = 12.0  # s for processes to connect, or to engage
STATE_SLACK = 0.02  # s beyond the timeout, so that an arm process finds a state stale first, and says so


class ArmProcess:
    """One child process, and the pipe to it."""

    def __init__(self, setup: Setup, memory: SharedMemory) -> None:
        self.setup, self.began = setup, time.monotonic()
        self.pipe, theirs = Pipe()
        descriptors = memory.descriptor, theirs.fileno()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "prism_bridge.arms", *map(str, descriptors)],
            pass_fds=descriptors,
            stdout=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the bridge, which then stops the arms in step
        )
        theirs.close()
        self.send(setup)

    @property
    def alive(self) -> bool:
        """Whether it has not ended. A frozen one has not."""
        return self.process.poll() is None

    def send(self, message: object) -> None:
        """Pickle it down the pipe. To a process that has ended, it is lost."""
        try:
            self.pipe.send(message)
        except OSError:
            self.process.wait()  # it has just ended, and `alive` will tell


class ArmProcesses:
    """One process an arm for ur_rtde, or one for all under ros2_control.

    Attributes:
        engaged: Whether the processes have taken control. They all end after the next stop, and fresh ones follow.
    """

    def __init__(self, settings: Settings, tools: Tools, hardware: str, pace: float) -> None:
        self._settings, self._tools, self._robot, self.engaged = settings, tools, settings.cell.robot, False
        self.memory = SharedMemory([arm.joints for arm in self._robot.arms], pace=pace)
        found, setups = addresses(settings, hardware, tools), [Setup(settings, list(range(len(tools.each))), None)]
        if hardware != "ros2_control":
            setups = [Setup(settings, [arm], address) for arm, address in enumerate(found)]
        self._processes = [ArmProcess(setup, self.memory) for setup in setups]
        self._last_trouble, self._engaged_tick = "", 0

    @property
    def all_alive(self) -> bool:
        """Whether no process has ended."""
        return all(each.alive for each in self._processes)

    @property
    def ready(self) -> bool:
        """Whether processes that have not yet been engaged report every arm."""
        return not self.engaged and self.all_alive and self.state(self.memory.now()) is not None

    def maintain(self) -> None:
        """Call often: it is the bridge's heartbeat, and replaces the processes that have ended."""
        memory, now = self.memory, time.monotonic()
        memory.bridge["beat"] = memory.now()
        if self.engaged and memory.stop_tick != NO_STOP:
            for each in self._processes if memory.now() > memory.time_of(memory.stop_tick) + PATIENCE / 2 else ():
                each.process.kill()  # frozen; its controller's watchdog has long since stopped the arm
            self.engaged = any(each.alive for each in self._processes)
        for index, each in enumerate(self._processes):
            if not (self.engaged or each.alive) and now > each.began + RESTART_PAUSE:
                self._last_trouble = self.trouble() or ""
                for arm in each.setup.arms:
                    memory.forget_arm(arm)
                each.pipe.close()
                self._processes[index] = ArmProcess(each.setup, memory)

    def kill_frozen(self) -> None:
        """Kill each process that has not run for `bridge.timeout_s`."""
        for each in self._processes:
            if self.memory.now() - self.memory.arms["beat"][each.setup.arms[0]] > self._settings.bridge.timeout_s:
                each.process.kill()
                each.process.wait()

    def trouble(self) -> str | None:
        """Why a process has called a stop or is gone, or None."""
        # In this order, since a process gives its reason and then ends.
        sides = [self._robot.sides[each.setup.arms[0]] for each in self._processes if not each.alive]
        ended = [f"the {side} arm's process has ended" for side in sides]
        told = [text.item().decode(errors="replace") for each in self.memory.troubles if (text := each.read())]
        return next(iter(told + ended), None)

    def state(self, at: float) -> ArmState | None:
        """The arms, carried forward to a time on the shared clock. None unless each was measured recently."""
        ages, position, velocity, wrenches = self.memory.measured(at)
        if not (ages < self._settings.bridge.timeout_s + STATE_SLACK).all():
            return None
        wrenches[:, :3] += self._tools.weight(self._robot.flanges(position))
        return ArmState(position, velocity, wrenches)

    def connected(self) -> str | None:
        """Wait for the arms' state. Returns why it does not come, or None."""
        self._last_trouble, began = "", time.monotonic()

        def failed_afresh() -> bool:
            return any(each.began > began and not each.alive for each in self._processes)

        self._wait(lambda: self.ready or failed_afresh())
        return None if self.ready else self.trouble() or self._last_trouble or "the arms' state does not come"

    def engage(self, tool_masses: list[float]) -> str | None:
        """Take control of the arms, without moving them. Returns why not, or None."""
        self.memory.forget_stops()
        self.memory.bridge["plan_id"], self.engaged = 0, True
        for each in self._processes:
            each.send(Engage([tool_masses[arm] for arm in each.setup.arms]))
        answered = self._wait(lambda: all(each.pipe.poll() for each in self._processes))
        self._engaged_tick = self.memory.tick
        try:
            for each in self._processes if answered else ():
                each.pipe.recv()
        except (EOFError, OSError):
            answered = False
        if (
            answered
            and self._wait(lambda: self.state(self.memory.now()) is not None or not self.all_alive)
            and self.all_alive
        ):
            return None
        self.stop_at(self.memory.tick)
        return self.trouble() or "an arm did not answer"

    def offer(self, plan: Plan) -> None:
        """Send a plan ahead. It is followed only once shared memory names its id."""
        for each in self._processes:
            each.send(plan)

    def stop_at(self, tick: int, retreat_ticks: int = 0) -> None:
        """Have the arms brake from this tick, and then retrace so many ticks of their path."""
        # After an arming that failed, the supervisor's stop is an old one, and `maintain` would take them for frozen.
        self.memory.stop_at(max(tick, self._engaged_tick), retreat_ticks)

    def close(self) -> None:
        """Let the processes brake and end, and kill any that does not."""
        for each in self._processes:
            each.pipe.close()
        for each in self._processes:
            try:
                each.process.wait(PATIENCE / 3 if self.engaged else 0)
            except subprocess.TimeoutExpired:
                each.process.kill()
                each.process.wait()

    def _wait(self, condition: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                return False
            self.maintain()
            time.sleep(0.005)
        return True
