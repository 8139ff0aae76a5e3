"""C4.5, with the variations that the forests need."""
