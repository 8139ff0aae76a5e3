"""One search, from its plan to its outcome, over either transport."""
