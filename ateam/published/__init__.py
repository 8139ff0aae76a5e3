"""The published methods: C4.5, feature spaces, forests, clustering and the classical selectors."""
