"""`python -m ateam_launch` is the `ateam` command."""

from ateam_launch.cli import main

main(prog_name="ateam")
