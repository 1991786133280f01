"""Ways to train so that the shortcut is dropped, and the parts they are made from."""
