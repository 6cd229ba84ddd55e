<?xml version="1.0"?>
<package format="3">
  <name>prism_core</name>
  <version>0.3.0</version>
  <description>Settings, plans, limits, models of arms and the safety supervisor of PRISM</description>
  <maintainer email="prism@example.org">The PRISM project</maintainer>
  <license>Apache-2.0</license>
  <export><build_type>ament_python</build_type></export>
</package>
