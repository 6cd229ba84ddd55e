import json
import subprocess

from example_files import EXAMPLES


def test_two_arms_lift_robosuites_pot_under_its_own_check():
    command = [EXAMPLES / "robosuite" / "run", "TwoArmLift", "--json"]
    summary = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert (summary["env"], summary["episodes"], summary["successes"]) == ("TwoArmLift", 1, 1), summary["results"]


def test_fingers_that_press_the_hammer_down_as_they_close_keep_it():
    command = [EXAMPLES / "robosuite" / "run", "TwoArmHandover", "--first-seed", "2000", "--json"]
    (result,) = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["results"]
    assert result["failure"] is None
    assert result["task_time_s"] < 19  # a second grasp takes 4 s
