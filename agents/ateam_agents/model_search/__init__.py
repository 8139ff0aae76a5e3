"""The four searches on whole default models."""
