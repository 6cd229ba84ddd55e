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
  <exec_depend>robot_state_publisher</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <export><build_type>ament_python</build_type></export>
</package>
