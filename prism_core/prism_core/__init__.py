"""What the planner and the bridge must agree on. Imports no JAX, MuJoCo or ROS."""

__version__ = "0.3.0"
