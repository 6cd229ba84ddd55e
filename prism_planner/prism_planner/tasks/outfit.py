"""What real arms must know of a task before they are armed."""

from prism_core.equipment import Outfit
from prism_planner.tasks.task import Task


def outfit_of(task: Task) -> Outfit:
    # A built-in payload defaults to the benchmark's. Whoever has written a task's `payload` has stated it there.
    built_in = task.payload.__module__.startswith("prism_planner.")
    fields = type(task.parameters.payload).model_fields if built_in else {}
    keys = tuple(key for key in ("radius", "size", "mass") if key in fields)
    return Outfit(equipment=task.scene.equipment, payload_keys=keys)
