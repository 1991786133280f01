"""Learners own weights and updates. Nothing outside this package knows the backend."""
