"""Tasks made by planting a spurious feature in labelled images."""
