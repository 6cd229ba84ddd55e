import numpy as np
import pytest

from plans import HOME
from prism_bridge.wrists import Wrists
from prism_core.observation import ArmState
from prism_core.robot.tools import PALM, Tools
from prism_core.settings import Settings

ROBOT, PALMS = Settings().cell.robot, Tools((PALM, PALM), grip=False)


def pressed(left, right):
    """The state in which the sensors read these forces along each tool, N, and the tool's weight."""
    force = PALMS.weight(ROBOT.flanges(HOME)) - np.outer([left, right], [0, 0, 1])
    return ArmState(HOME, np.zeros(12), np.pad(force, ((0, 0), (0, 3))))


@pytest.fixture
def wrists(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    return Wrists(ROBOT, PALMS, "cell")


@pytest.mark.parametrize("after", [(0, 0), (20, 7)], ids=["zeroed", "not zeroed"])
def test_a_touching_arm_keeps_its_reading_and_a_clear_one_loses_its_bias(wrists, after):
    wrists.expect_zeroing(pressed(20, 7), np.array([True, False]))
    wrists.settle(pressed(*after))
    assert wrists.corrected(pressed(after[0] + 3, after[1] + 3)).wrenches == pytest.approx(pressed(23, 3).wrenches)


def test_a_zeroing_by_another_program_is_made_up_for(wrists):
    for forces in [(20, 21)] * 3 + [(0, 21), (0, 0)]:
        wrists.note_rest(pressed(*forces))
    wrists.recall(pressed(0, 0))
    assert wrists.corrected(pressed(0, 0)).wrenches == pytest.approx(pressed(20, 21).wrenches)


def test_a_new_bridge_takes_the_offsets_of_its_own_cell_and_only_when_asked(wrists):
    wrists.expect_zeroing(pressed(20, 21), np.array([True, True]))
    wrists.settle(pressed(0, 0))
    for name, expected in (("cell", (22, 23)), ("another", (2, 2))):
        new = Wrists(ROBOT, PALMS, name)
        assert new.corrected(pressed(2, 2)).wrenches == pytest.approx(pressed(2, 2).wrenches)
        new.recall(pressed(2, 2))
        assert new.corrected(pressed(2, 2)).wrenches == pytest.approx(pressed(*expected).wrenches)
