"""The four searches on a tree of the default ensemble, whose fitness is its gain in the stack."""
