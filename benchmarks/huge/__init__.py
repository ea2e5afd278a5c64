"""References of 200,000 and 1,000,000 tips."""
