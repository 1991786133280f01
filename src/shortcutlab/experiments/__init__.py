"""Specifications, presets, and the runs that come of them."""
