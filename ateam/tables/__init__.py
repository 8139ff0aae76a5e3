"""Tables: reading and writing files, typing columns, and encoding rows as numbers."""
