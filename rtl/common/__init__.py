"""Blocks that more than one core uses."""
