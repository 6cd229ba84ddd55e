"""What a plan would do: the planning model and its back ends."""
