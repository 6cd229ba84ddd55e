"""python -m prism_planner.tasks TASK: takes settings as JSON, and prints what the bridge must know of the task."""

import sys

from prism_core.errors import InputError
from prism_core.settings import Settings
from prism_planner.tasks.registry import load_task
from prism_planner.tasks.requirements import requirements_of

try:
    task = load_task(sys.argv[1], Settings.model_validate_json(sys.stdin.read()))
except InputError as error:
    sys.exit(" ".join(str(error).splitlines()))
print("\n" + requirements_of(task).model_dump_json())  # on a line of its own, whatever a user's task has printed
