"""Shotgun profiles beside those of TIPP3 and Kraken 2, and the prefilter beside DIAMOND."""
