"""`rosdep install` reads each package.xml, so it must name all that the package imports or launches."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parents[2]
OF_ROS = r"rclpy|launch|launch_ros|prism_[a-z]+|\w+_(?:msgs|srvs|interfaces)"


@pytest.mark.parametrize("package", ["core", "planner", "bridge", "tuning", "bringup"])
def test_a_package_names_what_it_uses(package):
    folder = ROOT / f"prism_{package}"
    source = "\n".join(file.read_text() for file in folder.rglob("*.py"))
    used = set(re.findall(rf"^ *(?:from|import) ({OF_ROS})\b", source, re.MULTILINE))
    used |= set(re.findall(r'package="(\w+)"', source))
    named = {each.text for each in ElementTree.parse(folder / "package.xml").findall("exec_depend")}
    assert used - named <= {folder.name}
