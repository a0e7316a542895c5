"""Repairing a model: new tokens, fitted rows, continued pre-training, and what they changed."""
