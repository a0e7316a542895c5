"""What `bias`, `debias` and `compare` show, as functions of their tables."""
