"""Working with placements."""
