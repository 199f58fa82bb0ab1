"""Benches for StrideHD."""
