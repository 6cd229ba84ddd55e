# Joint velocities as a uniform quadratic B-spline that ends at rest.

uint64 id
# The plan that this one continues.
uint64 parent
# Names the arming that the plan was made under.
uint64 token
# The start of segment 0, in 2 ms ticks of the bridge's clock.
int64 first_tick
# Seconds between control points.
float64 period
# How many segments repeat the parent. The plan must arrive before they have run.
uint8 latency_periods
string[] joint_names
# The commanded joint angles at first_tick, rad.
float64[] origin
# 32 for each joint in turn, rad/s.
float64[] control_points

uint8 KEEP=0
uint8 OPEN=1
uint8 CLOSE=2
uint8 FIRM=3  # closed, with twice the tool's force
uint8 HARD=4  # with four times
# Left, then right, which is KEEP with one arm. Applied once the repeated segments have run.
uint8[2] grippers
