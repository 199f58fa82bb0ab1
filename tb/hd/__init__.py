"""Benches for the HD classifier."""
