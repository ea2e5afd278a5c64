"""Multiple sequence alignment."""
