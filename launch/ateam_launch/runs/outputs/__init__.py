"""What a finished run writes and prints."""
