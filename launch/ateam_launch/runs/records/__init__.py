"""What a run was asked to do and what it found, as its folder stores them."""
