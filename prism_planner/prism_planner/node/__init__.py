"""The planner node: the only part of this package that imports ROS."""
