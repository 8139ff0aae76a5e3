"""Choosing rows for any learner: quick stand-ins for it learn from the teacher's answers."""
