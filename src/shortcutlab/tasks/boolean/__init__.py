"""Tasks whose core and spurious features are Boolean functions."""
