"""Benches for the NNPE."""
