"""Quantisation after training: a float graph and some samples in, a `Network` out."""

from hdforge.compiler.quantise.walk import quantise

__all__ = ["quantise"]
