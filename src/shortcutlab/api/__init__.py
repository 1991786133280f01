"""The public verbs, which join experiments to their reports."""
