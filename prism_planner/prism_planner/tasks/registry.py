"""Tasks by name."""

from prism_core.errors import InputError
from prism_core.schema import unknown
from prism_core.settings import Settings
from prism_planner.tasks.ball import Ball
from prism_planner.tasks.box import Box
from prism_planner.tasks.handover import Handover
from prism_planner.tasks.jobs import ERRANDS
from prism_planner.tasks.task import Task
from prism_planner.tasks.tray import Tray

TASKS: dict[str, type[Task]] = {task.name: task for task in (Ball, Tray, Handover, Box)}


def load_task(name: str, settings: Settings) -> Task:
    """`home` and `put_down` have no scene of their own: they run in that of the task that `task.scene` names."""
    if name in ERRANDS:
        parameters = dict(settings.task)
        name = parameters.pop("scene", "ball")
        if not isinstance(name, str) or name not in TASKS:
            raise InputError(f"task.scene: {unknown('task', name, TASKS)}")
        settings = settings.model_copy(update={"task": parameters})
    if name not in TASKS:
        raise InputError(unknown("task", name, [*TASKS, *ERRANDS]))
    return TASKS[name](settings)
