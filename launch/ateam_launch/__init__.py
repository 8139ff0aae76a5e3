"""The coordinator, process supervision, the command line and reports."""
