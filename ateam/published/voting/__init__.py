"""Ensembles of C4.5 trees: their fitted form, its predictions, and the combiners."""
