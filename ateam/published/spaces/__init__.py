"""Feature spaces: the columns that one tree sees, made from those of the table."""
