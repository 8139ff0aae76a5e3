"""The commands, one module each. `ateam_launch.cli` lists them."""
