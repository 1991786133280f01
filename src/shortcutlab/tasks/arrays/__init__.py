"""Plain labelled data, which has no attribute."""
