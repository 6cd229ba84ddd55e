# All that one planning cycle took in, and the plan that it gave: enough to plan it again.
std_msgs/Header header
# Counts cycles from the node's start.
uint64 number
# What the planner was told since the last cycle, in order, as a JSON list of [method, argument...].
string calls

# Seconds on the bridge's clock.
float64 time
# In the order of the running plan's joints, rad and rad/s.
float64[] position
float64[] velocity
# Force, then torque, for each arm in turn.
float64[] wrenches
GripperState[] grippers
string[] object_names
float64[] object_times
# Twelve numbers a pose: the position, then the rotation matrix by rows. A quaternion would not be exact.
float64[] object_poses
# One such pose, or none.
float64[] goal
# What depth cameras show: when each took its last cloud, and seven numbers a box (middle, yaw, half extents).
float64[] cloud_times
float64[] cloud_boxes
JointVelocityPlan running
uint8 latency_periods

# Empty if the planner refused the cycle.
JointVelocityPlan[<=1] plan
