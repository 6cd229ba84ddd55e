#!/usr/bin/env bash
set -e
source /opt/ros/jazzy/setup.bash
pushd /opt/prism >/dev/null
source src/scripts/workspace.bash
popd >/dev/null
exec "$@"
