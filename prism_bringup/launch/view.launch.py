"""RViz alone, on a running cell or on a bag: ros2 launch prism_bringup view.launch.py bag:=bags/today"""

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction
from launch_ros.actions import Node

from launch import Action, LaunchContext, LaunchDescription
from prism_bringup.viewing import RVIZ_LAYOUT, player
from prism_core.process import keep_discovery_on_this_host


def start(context: LaunchContext) -> list[Action]:
    """RViz, and a player if there is a bag."""
    keep_discovery_on_this_host()
    bag = context.launch_configurations["bag"]
    rviz = Node(package="rviz2", executable="rviz2", arguments=["-d", str(RVIZ_LAYOUT)])
    return [rviz, *([ExecuteProcess(cmd=player(bag), output="screen")] if bag else [])]


def generate_launch_description() -> LaunchDescription:
    """What `ros2 launch` calls."""
    bag = DeclareLaunchArgument("bag", default_value="", description="A folder that `record:=` wrote, to play.")
    return LaunchDescription([bag, OpaqueFunction(function=start)])
