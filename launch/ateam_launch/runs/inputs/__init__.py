"""The files that a run reads, and their division into training and test rows."""
