"""`prism check`. Each function raises InputError, or returns what it has found to be in order."""

from typing import Any

from prism_core.observation import Observation
from prism_core.settings.sections import OPTIMIZERS
from prism_planner import Planner
from prism_planner.guide.reachability import Reachability
from prism_planner.rollout import backends
from prism_planner.rollout.simulator import Simulator
from prism_planner.tasks.jobs import ERRANDS, check_weights, jobs_of
from prism_planner.tasks.registry import load_task
from prism_planner.tasks.requirements import requirements_of
from prism_planner.tasks.task_base import TaskBase
from prism_planner.world.episode import Episode


def check_settings(task: TaskBase) -> list[str]:
    """Where the task needs more arms than the cell has, only `home` can run, and only that is checked."""
    settings = task.settings
    check_weights(settings.weights, jobs_of(task))
    if task.source.endswith(".py") or settings.planner.optimizer not in OPTIMIZERS:
        Planner(task)  # compiling finds the mistakes in residuals and rules
    else:
        backends.create(Simulator(task.scene).model, settings.planner)  # it may be absent, wrong, or short of memory
    task.home(task.layout(settings.seed), Reachability(task.scene, task.limits))
    if task.needs_more_arms:
        return [f"the settings suit `home` in the scene of `{task.name}`, and the home pose is within reach"]
    if not task.has_goal:
        return [f"the settings suit `{task.name}`, and its home pose is within reach"]
    return [f"the settings suit `{task.name}`, and its start, goal and home pose are within reach"]


def check_hardware(task: TaskBase, hardware: str, stated: dict[str, Any]) -> tuple[list[str], list[str], Observation]:
    """Also returns notes on what the arms will do, and what was seen. `stated` is what the user wrote."""
    from prism_bridge.check import rehearse_arming

    notes, seen = rehearse_arming(requirements_of(task), stated, hardware)
    controllers = "the position controllers are active"
    if hardware != "ros2_control":
        controllers = "each arm has its own address, is in remote control, and agrees with its model's kinematics"
    return (
        [
            "each arm sends its state, at full speed and with no stop",
            controllers,
            *(
                f"the pose of `{name}` is fresh, and it is at rest"
                for name in task.settings.tracked(task.scene.objects, ())
            ),
        ],
        notes,
        seen,
    )


def check_job(task: TaskBase, name: str, seen: Observation | None, notes: list[str]) -> list[str]:
    """The look-ahead, from what was `seen` of real arms, or else from the seed's start in simulation."""
    if name in ERRANDS and not seen:
        return []  # in simulation it begins where its scene's task ends
    if seen and name not in ERRANDS and task.has_goal and not task.parameters.goal:
        notes.append("the job has not been looked through, since it has no goal yet: set task.goal")
        return []
    if task.settings.clouds and (seen or not task.settings.camera):
        notes.append("no cloud has been looked at: the planner looks through the job again, among what they show")
        task = load_task(task.source, task.settings.model_copy(update={"clouds": (), "camera": None}))
    planner = Planner(task)
    if name in ERRANDS:
        planner.begin(name)
    planner.check(seen or Episode(planner, task.settings.seed).observe())
    where = "where the arms stand" if seen else f"the start of seed {task.settings.seed}"
    return [f"the look-ahead finds a way through the whole job, from {where}"]
