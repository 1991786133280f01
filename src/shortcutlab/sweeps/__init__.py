"""Many runs from one experiment: the grid, the workers, the folder and the statistics."""
