"""Yosys scripts, area reports and their comparison."""
