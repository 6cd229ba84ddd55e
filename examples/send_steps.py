"""python send_steps.py '- place: {object: bracket, onto: bin}'"""

import sys

import rclpy
from prism_msgs.action import RunSteps
from rclpy.action import ActionClient

rclpy.init()
node = rclpy.create_node("send_steps")
client = ActionClient(node, RunSteps, "/prism/run_steps")
client.wait_for_server()
sent = client.send_goal_async(RunSteps.Goal(steps=sys.argv[1]), lambda each: print(each.feedback))
rclpy.spin_until_future_complete(node, sent)
rclpy.spin_until_future_complete(node, ended := sent.result().get_result_async())
print(ended.result().result.reason)
