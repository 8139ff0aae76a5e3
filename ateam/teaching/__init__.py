"""The teacher: a strong, cross-fitted model, and the made-up rows that it labels."""
