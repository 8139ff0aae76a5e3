"""The plan of the default model."""
