#!/usr/bin/env bash
set -e
source /opt/ros/jazzy/setup.bash
pushd /opt/prism >/dev/null
source src/scripts/workspace.bash
popd >/dev/null
export ROS_AUTOMATIC_DISCOVERY_RANGE=${PRISM_DISCOVERY_RANGE:-LOCALHOST}  # for the `ros2` command too
exec "$@"
