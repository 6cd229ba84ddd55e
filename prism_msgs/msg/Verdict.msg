# A simulated plant's own judgement of a run, from its true state.
string task
bool success
string failure
float64 task_time_s
float64 peak_force_n
# The peak share of the velocity, acceleration and jerk limits in any command so far.
float64[3] limit_use
