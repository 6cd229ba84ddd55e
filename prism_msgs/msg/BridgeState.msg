# The stamp is the ROS time of `tick`.
std_msgs/Header header
# The bridge's clock, in ticks of 2 ms.
int64 tick
# Whether a simulated plant stands in for the arms. Only then is its goal a default.
bool simulated
# Why the arms are stopped. Empty while they are armed.
string fault
# Whether every command from now on is zero.
bool at_rest
# The plan that is really running.
JointVelocityPlan plan
# Left, then right. With one arm, the second means nothing.
GripperState[2] grippers

# The last plan to arrive, when it did, and why it was refused if it was.
uint64 received_id
int64 received_tick
string refusal
