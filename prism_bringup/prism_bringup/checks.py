"""`prism check`. Each function raises InputError, or returns what it has found to be in order."""

from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.settings import Settings
from prism_planner.guide.home import home_angles
from prism_planner.guide.survey import Survey
from prism_planner.tasks.jobs import check_weights, jobs_of
from prism_planner.tasks.registry import load_task


def check_settings(name: str, settings: Settings) -> list[str]:
    task, limits = load_task(name, settings), Limits.of(settings)
    check_weights(settings.weights, jobs_of(task))
    if breach := limits.position_breach(home_angles(task, task.layout(settings.seed), Survey(task.scene, limits))):
        raise InputError(f"in the home pose, {breach}")
    return [f"the settings suit `{task.name}`, and its start, goal and home pose are within reach"]


def check_hardware(name: str, settings: Settings, hardware: str) -> list[str]:
    from prism_bridge.check import rehearse_arming

    rehearse_arming(name, settings, hardware)
    controllers = "the velocity controllers are listening"
    if hardware != "ros2_control":
        controllers = "each arm has its own address, is in remote control, and agrees with a UR5e's kinematics"
    return [
        "both arms send their state, at full speed and with no stop",
        controllers,
        "the payload's pose is fresh, and it is at rest",
    ]
