"""Training, and the two papers' studies."""
