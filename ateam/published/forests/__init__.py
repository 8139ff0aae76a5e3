"""The forests of the Fast Rotation Forest paper."""
