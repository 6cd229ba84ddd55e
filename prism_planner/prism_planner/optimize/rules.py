"""Update rules by name, or from a user's file."""

import re
from collections.abc import Callable
from functools import partial

from prism_core.errors import InputError
from prism_core.settings.schema import unknown
from prism_core.settings.sections import RULE_IN_FILE, PlannerSettings
from prism_planner import user_code
from prism_planner.optimize.gauss_newton import GaussNewton
from prism_planner.optimize.mppi import Cem, Mppi
from prism_planner.optimize.rule import Rule
from prism_planner.optimize.shaped import ShapedMppi

METHODS = ("batches", "initial", "shift", "propose", "update")


def built_in(settings: PlannerSettings, samples: int, joints: int) -> Callable[..., Rule | ShapedMppi] | None:
    """Makes the rule from its `options`, which may be traced. None for a user's rule, whose options are constants."""
    white = settings.sampler != "projection" if settings.white_noise is None else settings.white_noise
    makers: dict[str, Callable[..., Rule | ShapedMppi]] = {
        "gauss_newton": partial(GaussNewton, samples, joints),
        "shaped": partial(ShapedMppi, samples, joints),
        "mppi": partial(Mppi, samples, joints, white=white),
        "cem": partial(Cem, samples, joints, white=white),
    }
    return makers.get(settings.rule_section)


def load_rule(settings: PlannerSettings, samples: int, joints: int) -> Rule | ShapedMppi:
    """One that rolls out `samples` plans an iteration at most."""
    if make := built_in(settings, samples, joints):
        return make(**settings.rule_options)
    named = re.fullmatch(RULE_IN_FILE, settings.optimizer)
    assert named
    classes = {name: each for name, each in vars(user_code.load(named[1])).items() if isinstance(each, type)}
    if (kind := classes.get(named[2])) is None:
        raise InputError(f"planner.optimizer: in {named[1]}, {unknown('class', named[2], classes)}")
    try:
        with user_code.blamed():
            rule = kind(samples, **settings.options)
    except TypeError as error:
        raise user_code.mistake(kind, f"it must take `samples` and planner.options: {error}") from None
    if missing := [name for name in METHODS if not hasattr(rule, name)]:
        raise user_code.mistake(kind, f"{kind.__name__} must define {', '.join(missing)}")
    batches = rule.batches
    if not (isinstance(batches, tuple | list) and batches and min(batches) > 0 and sum(batches) <= samples):
        raise user_code.mistake(kind, f"`batches` must be sizes that add up to {samples} at most, and is {batches!r}")
    return rule
