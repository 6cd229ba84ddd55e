<?xml version="1.0"?>
<package format="3">
  <name>prism_bridge</name>
  <version>0.3.0</version>
  <description>Streams PRISM's plans to the arms under the safety supervisor</description>
  <maintainer email="prism@example.org">The PRISM project</maintainer>
  <license>Apache-2.0</license>
  <exec_depend>prism_core</exec_depend>
  <exec_depend>prism_planner</exec_depend>
  <exec_depend>prism_msgs</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <export><build_type>ament_python</build_type></export>
</package>
