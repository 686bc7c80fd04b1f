"""Users' files, and Gymnasium in both directions."""
