"""Read images, tables and embeddings as people have them."""
