#!/usr/bin/env bash
set -e
source /opt/ros/jazzy/setup.bash
source /opt/prism/install/setup.bash
# `ros2` runs on the system's Python, which must find the virtual environment's packages.
packages=(/opt/prism/venv/lib/python3*/site-packages)
export PYTHONPATH="${packages[0]}:$PYTHONPATH" PATH="/opt/prism/venv/bin:$PATH"
exec "$@"
