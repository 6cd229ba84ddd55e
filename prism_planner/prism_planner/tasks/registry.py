"""Tasks by name, or from a user's file of steps or Python."""

from pathlib import Path

from prism_core.errors import InputError
from prism_core.settings import Settings
from prism_core.settings.schema import unknown
from prism_core.settings_file import is_step_file, naming_lines, with_steps_of
from prism_planner import user_code
from prism_planner.tasks.ball import Ball
from prism_planner.tasks.box import Box
from prism_planner.tasks.handover import Handover
from prism_planner.tasks.jobs import ERRANDS
from prism_planner.tasks.step_file import OWN_STEPS, StepFile
from prism_planner.tasks.task import Task
from prism_planner.tasks.task_base import TaskBase
from prism_planner.tasks.tray import Tray
from prism_planner.tasks.vetting import vetted

TASKS: dict[str, type[Task]] = {task.name: task for task in (Ball, Tray, Handover, Box)}


def load_task(name: str, settings: Settings) -> TaskBase:
    """`home` and `put_down` have no scene of their own: they run in that of the task that `task.scene` names."""
    if errand := name in ERRANDS:
        parameters = dict(settings.task)
        name = parameters.pop("scene", (settings.steps[0].file or OWN_STEPS) if settings.steps else "ball")
        if not isinstance(name, str) or not (name in (*TASKS, OWN_STEPS) or name.endswith(".py") or is_step_file(name)):
            raise InputError(f"task.scene: {unknown('task', name, TASKS)}")
        settings = settings.model_copy(update={"task": parameters})
    task: TaskBase
    if is_step_file(name):
        with naming_lines([name]):
            task = StepFile(with_steps_of(name, settings), str(Path(name).expanduser().absolute()))
    elif settings.steps and name == OWN_STEPS:
        task = StepFile(settings, name)
    elif settings.steps:
        raise InputError(f"steps: `{name}` has its own. Give the step file in its place")
    elif name.endswith(".py"):
        task = vetted(_defined_in(name), settings)
        task.source = str(Path(name).expanduser().absolute())
    elif name in TASKS:
        task = TASKS[name](settings)
    else:
        raise InputError(unknown("task", name, [*TASKS, *ERRANDS, "FILE.yaml", "FILE.py"]))
    if task.needs_more_arms and not errand:
        raise InputError(task.needs_more_arms)
    return task


def _defined_in(file: str) -> type[Task]:
    module = user_code.load(file)
    classes = {each for each in vars(module).values() if isinstance(each, type) and issubclass(each, Task)}
    own = [each for each in classes if each.__module__ == module.__name__]
    leaves = [each for each in own if not any(other is not each and issubclass(other, each) for other in own)]
    if len(leaves) != 1:
        found = ", ".join(sorted(each.__name__ for each in leaves)) or "none"
        raise InputError(f"{file}: expected one subclass of Task, found {found}")
    if "name" not in vars(leaves[0]):
        leaves[0].name = Path(file).stem
    return leaves[0]
