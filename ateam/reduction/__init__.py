"""Choosing rows for any learner: a teacher, and quick stand-ins for the learner."""
