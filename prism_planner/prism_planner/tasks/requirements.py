"""What real arms must know of a task before they are armed."""

from prism_core.equipment import Requirements
from prism_planner.tasks.task import Task


def requirements_of(task: Task) -> Requirements:
    """A built-in payload defaults to the benchmark's. Whoever has written a task's own has stated it there."""
    built_in = task.payload.__module__.startswith("prism_planner.") and hasattr(task.parameters, "payload")
    fields = type(task.parameters.payload).model_fields if built_in else {}
    keys = tuple(f"task.payload.{key}" for key in ("radius", "size", "mass") if key in fields)
    return Requirements(equipment=task.scene.equipment, required_keys=keys)
