"""The commands, one module each. `ateam_launch.commands.cli` lists them."""
