"""A run's folder, and the log and status that a search keeps in it."""
