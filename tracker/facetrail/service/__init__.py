"""The headless service: cameras in; events, history and a page out."""
