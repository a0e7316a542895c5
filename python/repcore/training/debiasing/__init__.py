"""Debiasing a model's own weights, so that the result is an ordinary checkpoint."""
