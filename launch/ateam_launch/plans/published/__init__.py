"""The plans of the papers' presets."""
