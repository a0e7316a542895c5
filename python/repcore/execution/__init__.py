"""Running independent tasks: in this process, in a process for each device, or on Ray.

Tasks know nothing of where they run, and results are cached by whoever asked for them.
"""
