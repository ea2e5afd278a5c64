"""Counting k-mers across samples."""
