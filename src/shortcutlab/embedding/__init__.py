"""Turn texts or images into embeddings with a pretrained encoder."""
