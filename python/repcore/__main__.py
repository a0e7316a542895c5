"""`python -m repcore` runs the command line."""

from repcore.cli import main

main()
