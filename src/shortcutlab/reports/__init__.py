"""Figures, pages and summaries, made from stored results alone."""
