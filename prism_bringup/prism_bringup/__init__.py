"""What composes the other packages: the command line, launch files and simulation nodes."""
