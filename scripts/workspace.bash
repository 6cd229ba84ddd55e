# Source this from a colcon workspace. It sets the shell up for ROS 2, for the build, and for PRISM's Python libraries.
# Those go into ./venv the first time, with the extras that PRISM_EXTRAS names.
[ -n "${ROS_DISTRO:-}" ] || source /opt/ros/jazzy/setup.bash
if [ ! -e venv/COLCON_IGNORE ]; then
    # PRISM itself comes out again: a copy here would hide the build, and every edit with it.
    python3 -m venv venv &&
        venv/bin/pip install --constraint "${BASH_SOURCE[0]%/*}/../constraints.txt" \
            "${BASH_SOURCE[0]%/*}/../[${PRISM_EXTRAS:-robot,view}]" &&
        venv/bin/pip uninstall --yes prism-mpc &&
        touch venv/COLCON_IGNORE || return
fi
[ ! -e install/setup.bash ] || source install/setup.bash
# `ros2` and colcon's scripts run on the system's Python. Its older NumPy comes after this path.
export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$(echo "$PWD"/venv/lib/python3*/site-packages)"
