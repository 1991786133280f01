"""Helpers for pages and figures that every job shares."""
