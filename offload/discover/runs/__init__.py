"""Running the script, each time in a process of its own."""
