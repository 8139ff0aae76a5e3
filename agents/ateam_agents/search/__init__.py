"""The four searches, and the worker that runs them as jobs."""
