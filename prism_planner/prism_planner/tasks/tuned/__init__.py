"""The built-in tasks' tuned weights: each file is a weights.yaml as `prism tune` wrote it, with its command."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from prism_core.settings import Settings
from prism_core.settings_file import load_settings
from prism_planner.tasks.phase import Phase


def with_tuned_weights(phases: Sequence[Phase], task: type, settings: Settings) -> Sequence[Phase]:
    """A user's subclass gets none: they were found for other phases. The paper's were found for one covariance."""
    suffix = {"default": "", "paper": "_paper" if settings.planner.rule_section == "shaped" else None}.get(
        settings.preset
    )
    file = Path(__file__).with_name(f"{task.__module__.removeprefix('prism_planner.tasks.')}{suffix}.yaml")
    if suffix is None or not (task.__module__.startswith("prism_planner.tasks.") and file.exists()):
        return phases
    weights = load_settings([file]).weights
    return [
        replace(
            phase, terms=[replace(term, tuned=(weights.get(phase.name) or {}).get(term.name)) for term in phase.terms]
        )
        for phase in phases
    ]
