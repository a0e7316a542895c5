"""Sources of text, and counting names and words in them."""
