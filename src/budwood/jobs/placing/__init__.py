"""What `place` and `profile` share: the way from a sample's reads to its files."""
