"""The driver for real arms. The arm processes stream the plan; this keeps the supervisor in step with them."""

import time
from dataclasses import replace

import numpy as np
from rclpy.node import Node

from prism_bridge import robotiq
from prism_bridge.addresses import address_of, addresses
from prism_bridge.arms.processes import ArmProcesses
from prism_bridge.arms.ros2_control import command_topics
from prism_bridge.arms.shared_memory import NO_STOP, STOP_NOTICE
from prism_bridge.objects import Objects
from prism_bridge.preflight import JointPublishers, PoseListener
from prism_bridge.wrists import SAMPLES, Wrists
from prism_core.equipment import Equipment
from prism_core.errors import InputError
from prism_core.observation import ArmState, Observation, StampedPose
from prism_core.plan import Plan
from prism_core.robot.tools import GripperCommand, GripperState
from prism_core.safety.supervisor import WATCH_TICKS, Supervisor
from prism_core.settings import Settings
from prism_core.settings.schema import unknown
from prism_core.spline import TICK

HARDWARE = ("emulated", "ur_rtde", "ros2_control")
LEAD = STOP_NOTICE  # ticks by which the supervisor runs ahead of the arms
SYSTEM_CLOCK_JUMP = 0.05  # s
ZEROING_TICKS = 25  # from the start of a program until the zeroed readings have come


class HardwareDriver:
    """A `Driver` for one of HARDWARE. Only the emulator may have a `pace` other than 1.

    Attributes:
        checked: What the last tests of arming saw.
    """

    def __init__(self, node: Node, settings: Settings, equipment: Equipment, hardware: str, pace: float = 1.0) -> None:
        if hardware not in HARDWARE:
            raise InputError(unknown("hardware", hardware, HARDWARE))
        self._settings, self._equipment = settings, equipment
        self.simulated, self.publishes_joints = hardware == "emulated", hardware != "ros2_control"
        found = addresses(settings, hardware, equipment.tools)  # refuses a doubled one before any connection
        self._grippers = {
            arm: robotiq.Robotiq(address_of(settings, hardware, arm), tool)
            for arm, tool in enumerate(equipment.tools.each)
            if tool.has_fingers
        }
        self._processes = ArmProcesses(settings, equipment.tools, hardware, pace)
        self._wrists = Wrists(settings.cell.robot, equipment.tools, "-".join(["wrists", hardware, *found]))
        self._node, self._joint_publishers = node, JointPublishers(node, settings)
        self._poses = PoseListener(settings, settings.tracked(equipment.objects, ()))
        self._clock_offset, self._token, self._due = _clock_offset(), 0, 0
        self._preparing = False
        self._commanded: tuple[GripperCommand, ...] = ()
        self.checked: Observation | None = None

    def pause(self) -> float:
        """Seconds of wall time until `advance` is due."""
        return self._processes.memory.until(self._due)

    def advance(self, supervisor: Supervisor) -> tuple[ArmState | None, float]:
        """Look for faults. Returns the arms' state at the supervisor's tick if it is known, and its ROS time."""
        memory = self._processes.memory
        self.follow(supervisor)
        if trouble := self._joint_publishers.doubled() or self._gripper_trouble() or self._clock_trouble():
            supervisor.stop(trouble)
        self._processes.maintain()
        if self._wrists.zeroing and self._processes.ready:  # after an arming that failed half way
            self._settle()
        # Waking on the plan's grid lets the planner begin each cycle at the start of a period.
        ahead = WATCH_TICKS - (supervisor.tick - supervisor.plan.first_tick) % WATCH_TICKS
        self._due = supervisor.tick + ahead - LEAD
        self._preparing = False  # the supervisor is armed right after this call, or never
        at = memory.time_of(supervisor.tick)
        arms = self._state(at)
        if arms and not self._processes.engaged:
            self._wrists.note_rest(arms)
        return arms, at / memory.pace + self._clock_offset

    def follow(self, supervisor: Supervisor) -> None:
        """Move the supervisor's clock on, and pass stops and gripper commands between it and the arms."""
        processes = self._processes
        supervisor.skip_to(max(supervisor.tick, processes.memory.tick + LEAD))
        if not processes.engaged or self._preparing:
            return
        if supervisor.fault is None and supervisor.plan.token != self._token:
            self._token = supervisor.plan.token
            processes.offer(supervisor.plan)
        if not self.publishes_joints and supervisor.stop_tick is None:  # no watchdog and no second process would notice
            processes.kill_frozen()
        if processes.memory.stop_tick != NO_STOP or not processes.all_alive:
            supervisor.stop(processes.trouble() or "an arm process has called a stop")
        elif supervisor.fault and supervisor.at_rest:
            supervisor.stop(supervisor.fault)
        if supervisor.stop_tick is not None:
            processes.stop_at(supervisor.stop_tick, supervisor.retreat_ticks)
        if supervisor.grippers != self._commanded:
            self._commanded = supervisor.grippers
            for arm, gripper in self._grippers.items():
                gripper.command(supervisor.grippers[arm])

    def deliver(self, plan: Plan) -> str | None:
        """Hand an accepted plan to the arm processes. Returns why it is too late, or None."""
        memory = self._processes.memory
        self._processes.offer(plan)
        # Only now does the plan count, so that no delay in passing it on can leave the arms with different ones.
        if memory.tick + 1 >= plan.deadline_tick:
            return "it came too late to reach the arms"
        memory.bridge["plan_id"] = plan.id
        return None

    def prepare(self, supervisor: Supervisor, only_checking: bool = False) -> str | None:
        """Run the tests of arming and take control. Returns why not, or None."""
        if refusal := self._processes.connected() or self._joint_publishers.doubled() or self._second_commander():
            return refusal
        try:
            poses = self._poses.fresh(patience=2.0)
        except InputError as error:
            return str(error)
        self.follow(supervisor)
        for gripper in self._grippers.values():
            gripper.tried.wait()
        if refusal := self._gripper_trouble(inactive_will_do=only_checking):  # only a bridge can activate them
            return refusal
        if not self._settle() or (read := self._mean_reading()) is None:
            return "the arms' state has stopped coming"

        objects = Objects(self._settings, self._equipment, poses, read.position)
        if objects.lifted:
            self._wrists.recall(read)
        arms = self._wrists.corrected(read)
        self.checked = Observation(0.0, arms, {name: StampedPose(0.0, pose) for name, pose in poses.items()})
        held = objects.held(arms, self._wrists.pressing(arms))
        if refusal := objects.refusal(held):
            return refusal
        if held and only_checking:
            return f"the arms hold `{held[0]}`, and the remaining checks would zero their force sensors: put it down"
        self._clock_offset = _clock_offset()
        refusal = supervisor.unfit(arms) or self._engage(arms, objects.touching)
        self._preparing = refusal is None
        return refusal

    def grip(self, arm: int, command: GripperCommand) -> str | None:
        """Pass an operator's command to a gripper. Returns why it cannot take it, or None."""
        gripper = self._grippers[arm]
        if (trouble := gripper.trouble) is None:
            gripper.command(command)
        return trouble

    def activate(self) -> str | None:
        """Activate each gripper that needs it. Returns what is still wrong with one, or None."""
        for activation in [gripper.activate() for gripper in self._grippers.values()]:
            activation.result()
        return self._gripper_trouble()

    def health(self) -> dict[str, str]:
        """The state of the connections and the commands' jitter, for /diagnostics."""
        memory = self._processes.memory
        silent = self._processes.state(memory.now()) is None and "the arms' state does not come"
        health = {"links": self._processes.trouble() or silent or self._gripper_trouble() or "up"}
        for q in (50, 99, 99.9, 100) if self._token else ():  # once there have been commands
            health[f"command period jitter p{q:g} (ms)"] = f"{1e3 * memory.jitter(q):.2f}"
        return health

    def close(self) -> None:
        """End the arm processes and the grippers' threads."""
        self._processes.close()
        for gripper in self._grippers.values():
            gripper.close()

    def _read(self, at: float) -> ArmState | None:
        """As the sensors give it. None unless arms and grippers have all been read."""
        arms = self._processes.state(at)
        indices = range(len(self._equipment.tools.each))
        states = [self._grippers[arm].state if arm in self._grippers else GripperState() for arm in indices]
        return replace(arms, grippers=tuple(filter(None, states))) if arms and all(states) else None

    def _state(self, at: float) -> ArmState | None:
        read = None if self._wrists.zeroing else self._read(at)
        return read and self._wrists.corrected(read)

    def _mean_reading(self) -> ArmState | None:
        """With the wrenches averaged over a moment. It sits out a gap, since nothing moves."""
        memory, readings = self._processes.memory, list[ArmState]()
        for _ in range(10 * SAMPLES):
            readings += filter(None, [self._read(memory.now())])
            if len(readings) == SAMPLES:
                return replace(readings[-1], wrenches=np.mean([each.wrenches for each in readings], axis=0))
            time.sleep(WATCH_TICKS * TICK / memory.pace)
        return None

    def _engage(self, arms: ArmState, touching: np.ndarray) -> str | None:
        processes = self._processes
        self._wrists.expect_zeroing(arms, touching)
        if refusal := processes.engage([tool.mass for tool in self._equipment.tools.each]):
            return refusal
        time.sleep(ZEROING_TICKS * TICK / processes.memory.pace)
        if not self._settle():
            processes.stop_at(processes.memory.tick)
            return processes.trouble() or "the arms' state has stopped coming"
        processes.maintain()
        return None

    def _settle(self) -> bool:
        """Whether the wrists' readings can be used, now that any zeroing has been made up for."""
        if self._wrists.zeroing and (read := self._mean_reading()):
            self._wrists.settle(read)
        return not self._wrists.zeroing

    def _gripper_trouble(self, inactive_will_do: bool = False) -> str | None:
        for arm, gripper in self._grippers.items():
            if (trouble := gripper.trouble) and not (inactive_will_do and gripper.merely_inactive):
                return f"the {self._settings.cell.sides[arm]} gripper: {trouble}"
        return None

    def _clock_trouble(self) -> str | None:
        before, self._clock_offset = self._clock_offset, _clock_offset()
        jump = self._clock_offset - before
        return f"the system clock jumped by {jump:.2f} s" if abs(jump) > SYSTEM_CLOCK_JUMP else None

    def _second_commander(self) -> str | None:
        for topic in () if self.publishes_joints else command_topics(self._settings.cell):
            others = {each.node_name for each in self._node.get_publishers_info_by_topic(topic)}
            if others := others - {"prism_arms", "_NODE_NAME_UNKNOWN_"}:
                return f"the node {others.pop()} also publishes {topic}"
        return None


def _clock_offset() -> float:
    """The system clock less the monotonic one. A reading that was interrupted comes out low, so the highest counts."""
    return max(time.time() - time.monotonic() for _ in range(3))
