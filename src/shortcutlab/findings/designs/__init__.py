"""Every study. A finding names those that it needs, and findings share their runs."""
