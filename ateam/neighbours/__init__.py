"""The distance between rows, and what is built on it."""
