"""What a file does not say: where its header is, and what its cells and columns mean."""
