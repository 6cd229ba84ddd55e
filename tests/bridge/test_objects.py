"""What arming makes of several named objects."""

import numpy as np
import pytest

from plans import HOME
from prism_bridge.objects import Objects
from prism_core.equipment import Equipment
from prism_core.observation import ArmState
from prism_core.pose import Pose
from prism_core.robot.tools import HAND_E, PALM, GripperState, GripperStatus
from prism_core.settings import Settings
from prism_core.settings.shapes import Geom

CUBE = (Geom(shape="box", size=(0.06, 0.06, 0.06), xyz=(0, 0, 0)),)
HOLDING, OPEN = GripperState(GripperStatus.HOLDING), GripperState()


def judged(tool, grippers, die, pressing=False):
    """One arm, a mug on the table, and a die at `die`: by default at the tool's tip."""
    cell, angles = Settings(cell={"right": None}).cell, HOME[:6]
    equipment = Equipment(tools=cell.tools(tool), objects={"mug": CUBE, "die": CUBE})
    tip = (cell.robot.flanges(angles) @ equipment.tools.tips).position[0]
    objects = Objects(
        Settings(cell={"right": None}),
        equipment,
        {"mug": Pose.at((0.3, 0.3, 0.03)), "die": Pose.at(die or tip)},
        angles,
    )
    held = objects.held(ArmState(angles, np.zeros(6), np.zeros((1, 6)), grippers), pressing)
    return held, objects.refusal(held), objects.touching.tolist()


@pytest.mark.parametrize("die", [(0.1, 0.3, 0.03), (0.3, 0.31, 0.09)], ids=["on the table", "on the mug"])
def test_objects_at_rest_pass(die):
    assert judged(HAND_E, (OPEN,), die) == ([], None, [False])


@pytest.mark.parametrize(("z", "height"), [(0.15, "0.060"), (0.0, "-0.030")], ids=["over the mug", "in the table"])
def test_the_object_whose_pose_cannot_be_right_is_named(z, height):
    assert f"`die` puts it {height} m above what is under it" in judged(HAND_E, (HOLDING,), (0.3, 0.3, z))[1]


def test_one_gripper_holds_an_object_in_the_air_and_one_palm_does_not():
    assert judged(HAND_E, (HOLDING,), None) == (["die"], None, [True])
    assert "nothing holds it" in judged(HAND_E, (OPEN, HOLDING), None)[1]
    assert "nothing holds it" in judged(PALM, (OPEN,), None, pressing=True)[1]
