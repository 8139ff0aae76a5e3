"""Populations, their rules, and the server around them."""
