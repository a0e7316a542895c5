"""Running independent tasks: in this process, in a process for each device, or on Ray.

    tasks     what a task is, and how it fails
    local     this machine
    worker    the process behind a local worker
    cluster   Ray

Tasks know nothing of where they run, and results are cached by whoever asked for them.
"""
