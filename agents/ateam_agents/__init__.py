"""The four searches, fitness evaluation and the agent process."""
