"""The teams' populations and their rules, with no socket and no clock."""
