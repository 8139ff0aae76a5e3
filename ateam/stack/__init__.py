"""Fitting the default ensemble: trees grown on prototypes, and the sparse vote that stacks them."""
