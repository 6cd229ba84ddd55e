"""Faults to rehearse with. Each is one line of text on /prism/emulator/fault: what it strikes, then what happens."""

from collections.abc import Callable
from functools import partial

from geometry_msgs.msg import PoseStamped

from prism_bringup.emulator import controller as ur
from prism_bringup.emulator.host import PORTS, Host
from prism_bringup.emulator.operator import Operator
from prism_bringup.sim_world import SimWorld
from prism_core.errors import InputError
from prism_core.robot.ur import MODELS
from prism_core.settings.schema import unknown

PUSH = 150.0  # N
OLD_POLYSCOPE, POLYSCOPE_X = (5, 4, 3, 0), (10, 10, 0, 0)


def _spoil_pose(how: str, message: PoseStamped) -> PoseStamped | None:
    message.pose.position.x += {"jump": 0.3, "nan": float("nan")}.get(how, 0.0)
    message.pose.position.z += 0.2 * (how == "high")
    message.header.frame_id = "elsewhere" if how == "frame" else message.header.frame_id
    return None if how == "stale" else message


def _repeat_pose(first: list[PoseStamped], message: PoseStamped) -> PoseStamped:
    first[:] = first or [message]
    message.pose = first[0].pose
    return message


def _run_polyscope(host: Host, version: tuple[int, int, int, int]) -> None:
    """Another version takes a restart, which no connection survives."""
    if version != host.controller.version:
        host.controller.version = version
        host.drop_connections()
    if version == POLYSCOPE_X:
        host.switch_off("dashboard")


def _run_other_program(controller: ur.Controller) -> None:
    controller.start_program()
    controller.stop_program()


def inject(text: str, hosts: list[Host], world: SimWorld, operator: Operator) -> None:
    """Raises InputError for a line that names no fault."""
    faults: dict[str, Callable[[], object]] = {"clear": partial(_clear, hosts, world)}
    for how in ("stale", "jump", "high", "nan", "frame"):
        faults[f"pose {how}"] = partial(setattr, world, "spoil", partial(_spoil_pose, how))
    faults["pose frozen"] = partial(setattr, world, "spoil", partial(_repeat_pose, []))
    for arm, (side, host) in enumerate(zip(world.task.scene.robot.sides, hosts, strict=True)):
        controller, tool = host.controller, world.trial.plant.data.body(f"{side}_tool")
        other_model = next(model for name, model in MODELS.items() if name != controller.model.name)
        faults |= {
            f"{side} protective_stop": partial(controller.pause, ur.PROTECTIVE_STOP),
            f"{side} safeguard_stop": partial(controller.pause, ur.SAFEGUARD_STOP),
            f"{side} emergency_stop": partial(controller.pause, ur.EMERGENCY_STOP),
            f"{side} guide": partial(operator.guide, arm),
            f"{side} pause": controller.pause,
            f"{side} resume": controller.resume,
            f"{side} slider": partial(setattr, controller, "slider", 0.9),
            f"{side} drop_link": host.drop_connections,
            f"{side} stall_link": partial(setattr, host, "stalled", True),
            f"{side} clock_jump": partial(setattr, controller, "clock", controller.clock + 5),
            f"{side} push": partial(tool.xfrc_applied.put, 2, PUSH),
            f"{side} local_control": partial(setattr, controller, "remote", False),
            f"{side} inputs_in_use": partial(setattr, controller, "inputs_in_use", True),
            f"{side} other_model": partial(controller.report_as, other_model),
            f"{side} wrong_payload": partial(setattr, controller, "payload_error", 0.5),
            f"{side} other_program": partial(_run_other_program, controller),
            f"{side} old_polyscope": partial(_run_polyscope, host, OLD_POLYSCOPE),
            f"{side} polyscope_x": partial(_run_polyscope, host, POLYSCOPE_X),
        }
        faults |= {f"{side} no_{service}": partial(host.switch_off, service) for service in PORTS}
        if host.gripper:
            faults[f"{side} gripper_power_cut"] = host.gripper.lose_power
            faults[f"{side} gripper_overcurrent"] = host.gripper.overload
    name = " ".join(text.split())
    if name not in faults:
        raise InputError(unknown("fault", name[:80], faults))
    faults[name]()


def _clear(hosts: list[Host], world: SimWorld) -> None:
    """Like an operator who lifts each stop: a program that is still paused then goes on."""
    world.spoil, world.trial.plant.data.xfrc_applied[:] = lambda message: message, 0
    for host in hosts:
        controller, host.stalled = host.controller, False
        controller.safety, controller.slider, controller.remote = ur.NORMAL, 1.0, True
        controller.inputs_in_use, controller.payload_error = False, 0.0
        controller.report_as(controller.model)
        _run_polyscope(host, ur.VERSION)
        host.switch_all_on()
        controller.resume()
