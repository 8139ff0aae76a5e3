"""What works on an ensemble of either kind: measuring, explaining and pruning it."""
