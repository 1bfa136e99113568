"""From pixels to embeddings, templates and calibrated scores."""
