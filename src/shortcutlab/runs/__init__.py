"""One experiment: its specification, its training, its folder and its page."""
