"""Validated parameters, derived widths and register maps, each defined once."""
