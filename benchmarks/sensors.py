"""Every wrong reading of tests/wrong_readings.py, on one wrist and on both, from the start and in mid-task."""

import argparse
from collections import Counter
from itertools import product

from prism_core.settings_file import load_settings
from prism_planner import Planner
from wrong_readings import WRONG, with_wrong_reading

# The phase in which a reading goes wrong, and how many seconds into it.
PALMS = [("", 0), ("squeeze", 0.6), ("carry", 1.0)]
ONSETS = {
    "ball": PALMS,
    "box": PALMS,
    "tray": [("", 0), ("grasp", 0.2), ("carry", 1.0)],
    "handover": [("", 0), ("take", 0.1)],
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("tasks", nargs="*", default=list(ONSETS))
parser.add_argument("--conditions", default="rough")
parser.add_argument("--first-seed", type=int, default=1000)
parser.add_argument("--only", nargs="*", default=list(WRONG), help="kinds of wrong reading")
options = parser.parse_args()

for task in options.tasks:
    planner, ends, peak = Planner(task, load_settings([], [f"conditions={options.conditions}"])), Counter(), 0
    cases = product(options.only, ("left", "both"), ONSETS[task])
    for seed, (wrong, wrists, onset) in enumerate(cases, options.first_seed):
        outcome = with_wrong_reading(planner, seed, wrong, wrists, *onset)
        end = "carried" if not outcome.failure else "named" if "force sensor" in outcome.failure else "OTHER"
        ends[end], peak = ends[end] + 1, max(peak, outcome.peak)
        case = f"{task} {seed} {wrong}, {wrists}, {onset[0] or 'start'}"
        print(f"{case}: {outcome.peak:.0f} N, {outcome.at_rest:.0f} N at rest, {end}: {outcome.failure}", flush=True)
    print(f"{task}: {dict(ends)}, peak {peak:.0f} N")
