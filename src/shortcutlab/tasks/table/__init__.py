"""Tasks whose examples a table lists: the public benchmarks, and a user's own data."""
