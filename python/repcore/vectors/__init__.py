"""Word vectors, their files, low-rank transforms, and searches by cosine."""
