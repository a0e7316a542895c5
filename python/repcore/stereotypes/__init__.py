"""Axes, debiasers, and the scores of bias and utility that judge them."""
