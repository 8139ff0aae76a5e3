"""`ateam compare`: methods under repeated cross-validation, all on the same splits."""
