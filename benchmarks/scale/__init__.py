"""Many reads, many samples, and a cluster."""
