cmake_minimum_required(VERSION 3.20)
project(prism_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  action/RunSteps.action
  action/RunTask.action
  msg/BridgeState.msg
  msg/GripperState.msg
  msg/JointVelocityPlan.msg
  msg/PlannerCycle.msg
  msg/PlannerStatus.msg
  msg/SimEpisode.msg
  msg/Verdict.msg
  srv/SetGripper.srv
  DEPENDENCIES geometry_msgs std_msgs
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
