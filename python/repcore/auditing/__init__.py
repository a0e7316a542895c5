"""Auditing models: their inputs, their tasks, the cache, and the saved result."""
