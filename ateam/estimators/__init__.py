"""The scikit-learn estimators that need no agents."""
