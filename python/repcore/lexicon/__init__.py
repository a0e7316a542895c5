"""Entity sets, templates, word lists, and their built-in data."""
