"""Benches for the shared blocks."""
