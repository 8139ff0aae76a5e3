"""The fitted default model, and its predictions."""
