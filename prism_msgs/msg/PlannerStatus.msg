std_msgs/Header header
# Counts the goals that have begun.
uint32 run
string task
string phase
# Why the run is stopping or has stopped, unless it succeeded.
string failure
float64 distance_to_go
# In the frame `cell`. `goal_given` is false for the goal of the settings or of the simulation.
geometry_msgs/Pose goal
bool goal_given

# The phase's terms, and their weighted costs for the plan sent.
string[] terms
float64[] costs
uint32 invalid_rollouts
# No rollout was valid, so the plan sent is a stop.
bool braking

float64 plan_ms
float64 rollout_ms
uint8 latency_periods
# The YAML of the steps, in a run of /prism/run_steps.
string steps
