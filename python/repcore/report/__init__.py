"""Terminal tables and HTML reports: pure functions of tables."""
