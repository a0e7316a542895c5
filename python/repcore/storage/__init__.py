"""Reading the tables that users bring, and writing results whole or not at all."""
