<?xml version="1.0"?>
<package format="3">
  <name>prism_bringup</name>
  <version>0.3.0</version>
  <description>PRISM's command line, launch files and simulation node</description>
  <maintainer email="prism@example.org">The PRISM project</maintainer>
  <license>Apache-2.0</license>
  <exec_depend>prism_bridge</exec_depend>
  <exec_depend>prism_planner</exec_depend>
  <exec_depend>prism_tuning</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>prism_core</exec_depend>
  <exec_depend>prism_msgs</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>ros2bag</exec_depend>
  <exec_depend>rosbag2_transport</exec_depend>
  <exec_depend>rosbag2_storage_mcap</exec_depend>
  <exec_depend>ros2action</exec_depend>
  <exec_depend>ros2service</exec_depend>
  <export><build_type>ament_python</build_type></export>
</package>
