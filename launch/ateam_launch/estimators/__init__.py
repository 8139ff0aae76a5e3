"""The A-Teams as scikit-learn estimators."""
