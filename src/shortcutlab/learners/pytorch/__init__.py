"""The PyTorch learner, for any module. Import this only once PyTorch is known to be there."""
