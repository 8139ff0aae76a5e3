"""The server that hands the populations' jobs to agents."""
