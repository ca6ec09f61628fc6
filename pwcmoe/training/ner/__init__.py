"""Training of the tagger. It needs NumPy alone, so that a plain install can run it."""
