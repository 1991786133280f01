"""Which orders of the data's statistics a model uses: train on clones, and test on them."""
