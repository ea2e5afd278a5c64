"""Budwood under SEPP's and TIPP3's names, beside the originals."""
