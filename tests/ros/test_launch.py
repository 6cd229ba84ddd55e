import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from prism_core import ros_names

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(not shutil.which("ros2"), reason="needs a ROS 2 installation with this workspace built and sourced")
@pytest.mark.parametrize("hardware", ["sim", "emulated"])
def test_the_real_ros2_launch_carries_the_ball(open_lab, hardware):
    with open_lab() as lab, (lab.logs / "launch.log").open("w") as log:
        command = [
            "ros2",
            "launch",
            "prism_bringup",
            "prism.launch.py",
            f"hardware:={hardware}",
            "real_time_factor:=0.5",
        ]
        environment = os.environ | {"ROS_DOMAIN_ID": str(lab.domain)}
        lab.processes["launch"] = launch = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        lab.wait(lab.action.server_is_ready)
        assert lab.call(ros_names.ARM).success
        assert lab.run("ball").success
        assert lab.verdict().success
        launch.send_signal(signal.SIGINT)
        assert launch.wait(30) == 0


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("hardware:=ur_rtde", "cell.left.address is not set"),
        ("hardware:=emulated -p use_sim_time:=true", "use_sim_time"),
        ("hardware:=sim", "unknown hardware"),
        ("hardware:=ros2_control -p real_time_factor:=0.5", "real clock"),
    ],
)
def test_the_bridge_refuses_to_start(parameters, message, tmp_path):
    command = [sys.executable, "-m", "prism_bridge.node", "--ros-args", "-p", *parameters.split()]
    finished = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"ROS_DOMAIN_ID": "95", "ROS_LOG_DIR": str(tmp_path)}
    )
    assert finished.returncode == 2
    assert message in finished.stderr
    assert "Traceback" not in finished.stderr
