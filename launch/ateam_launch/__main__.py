"""`python -m ateam_launch` is the `ateam` command."""

from ateam_launch.commands.cli import main

main(prog_name="ateam")
