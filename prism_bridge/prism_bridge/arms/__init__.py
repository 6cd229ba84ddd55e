"""What runs at 500 Hz beside each real arm, in a process apart from the bridge node."""
