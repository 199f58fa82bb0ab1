"""Benches for the whole system."""
