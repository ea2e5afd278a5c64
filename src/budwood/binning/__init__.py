"""Reference-free binning of reads."""
