"""Learns what a task requires of the cell. A child process loads it, so that JAX and MuJoCo stay out of the bridge."""

import subprocess
import sys

from prism_core.equipment import Requirements
from prism_core.errors import InputError
from prism_core.settings import Settings


def requirements_for(task: str, settings: Settings) -> Requirements:
    """Raises InputError if the settings do not suit the task."""
    command = [sys.executable, "-m", "prism_planner.tasks", task]
    child = subprocess.run(command, input=settings.model_dump_json(), capture_output=True, text=True)
    if child.returncode:
        raise InputError(child.stderr.strip().rpartition("\n")[2] or f"`{task}` could not be loaded")
    return Requirements.model_validate_json(child.stdout.splitlines()[-1])
