"""Maximum-likelihood placement of aligned queries."""
