"""The forests of the Fast Rotation Forest paper, and what measures or prunes any ensemble."""
