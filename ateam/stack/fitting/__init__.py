"""Fitting the default model."""
