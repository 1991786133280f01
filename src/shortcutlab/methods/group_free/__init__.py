"""Training with no group labels: the method, and each of the remedies that it tries."""
