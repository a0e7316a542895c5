"""An audit's page and its summary for a terminal."""
