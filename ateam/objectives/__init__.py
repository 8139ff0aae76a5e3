"""What a model is fitted for: the losses, and the strata of a numeric target."""
