"""The default model: trees with sparse votes."""
