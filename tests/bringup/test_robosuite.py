import json
import subprocess

from example_files import EXAMPLES


def test_two_arms_lift_robosuites_pot_under_its_own_check():
    command = [EXAMPLES / "robosuite" / "run", "TwoArmLift", "--json"]
    summary = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert (summary["env"], summary["episodes"], summary["successes"]) == ("TwoArmLift", 1, 1), summary["results"]
