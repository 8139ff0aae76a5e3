"""Trees that vote: predicting with them, combining, pruning and measuring them."""
