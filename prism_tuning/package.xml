<?xml version="1.0"?>
<package format="3">
  <name>prism_tuning</name>
  <version>0.3.0</version>
  <description>PRISM's episodes in bulk: benchmarks and reports</description>
  <maintainer email="prism@example.org">The PRISM project</maintainer>
  <license>Apache-2.0</license>
  <exec_depend>prism_core</exec_depend>
  <exec_depend>prism_planner</exec_depend>
  <export><build_type>ament_python</build_type></export>
</package>
