# What a simulated plant was set up for.
string task
uint32 seed
geometry_msgs/PoseStamped goal
