"""Fitted models and their files, without scikit-learn, which is slow to import."""
