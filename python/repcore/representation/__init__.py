"""What can be said of any measure's columns: statistics, comparisons, guarantees and figures.

It names no measure. The one column that it knows is the number of pieces, which it holds equal.
"""
