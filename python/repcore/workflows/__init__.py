"""The public functions and their results. Each wires the folders before this one."""
