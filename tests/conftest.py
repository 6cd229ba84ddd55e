from functools import cache
from pathlib import Path

import pytest

from prism_core.settings_file import load_settings

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture
def shared_data():
    if not SHARED.is_dir():
        pytest.skip("the reference data is not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def planner_for():
    """planner_for("ball", "limits.jerk=2"): made once for each set of assignments, since each takes seconds."""
    from prism_planner import Planner

    return cache(lambda task, *assignments: Planner(task, load_settings([], assignments)))
