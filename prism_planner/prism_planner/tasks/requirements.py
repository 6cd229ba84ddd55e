"""What real arms must know of a task before they are armed."""

from prism_core.equipment import Requirements
from prism_planner.tasks.task import Task
from prism_planner.tasks.task_base import TaskBase


def requirements_of(task: TaskBase) -> Requirements:
    """A built-in payload defaults to the benchmark's. Whoever has written a task's own has stated it there."""
    built_in = isinstance(task, Task) and task.payload.__module__.startswith("prism_planner.")
    fields = type(task.parameters.payload).model_fields if built_in and hasattr(task.parameters, "payload") else {}
    keys = tuple(f"task.payload.{key}" for key in ("radius", "size", "mass") if key in fields)
    return Requirements(equipment=task.scene.equipment, required_keys=keys)
