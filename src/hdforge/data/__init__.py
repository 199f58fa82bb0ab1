"""Readers for users' data."""
