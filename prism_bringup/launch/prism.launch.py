"""ros2 launch prism_bringup prism.launch.py hardware:=sim task:=ball"""

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription
from prism_bringup.launching import ARGUMENTS, nodes
from prism_core.process import keep_discovery_on_this_host


def start(context: LaunchContext) -> list[Node]:
    """The nodes for the given arguments."""
    keep_discovery_on_this_host()
    return [
        Node(
            package=spec.package,
            executable=spec.executable,
            exec_name=spec.name,
            # Left to itself, launch_ros would read a file name or a URDF as YAML.
            parameters=[{key: ParameterValue(value, value_type=type(value)) for key, value in spec.parameters.items()}],
            arguments=spec.arguments,
            output="screen",
            # The rest is of no use without these. A planner that dies leaves the bridge up, for /prism/gripper.
            on_exit=Shutdown() if spec.name in ("prism_bridge", "prism_sim", "prism_emulator") else None,
        )
        for spec in nodes(**{name: context.launch_configurations[name] for name in ARGUMENTS})
    ]


def generate_launch_description() -> LaunchDescription:
    """What `ros2 launch` calls."""
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])
