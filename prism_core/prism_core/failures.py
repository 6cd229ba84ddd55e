"""The causes with which a failure's text begins. A colon and the details follow."""

BAD_POSE = "bad pose"
BAD_SENSOR = "bad sensor"
DROPPED = "dropped"
FORCE = "force"
NO_GRASP = "no grasp"
NO_WAY = "no way through"
TRACKING = "tracking"
