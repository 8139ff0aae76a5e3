"""An agent as a process: its link to the server, its arrays and its host."""
