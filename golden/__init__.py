"""Bit-accurate integer models: the specification that the RTL is held to."""
