"""Groups, metrics, intervals, linear heads and group inference, on plain arrays."""
