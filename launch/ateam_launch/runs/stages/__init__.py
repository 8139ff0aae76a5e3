"""The stages of a run: its rows, its searches and its scores."""
