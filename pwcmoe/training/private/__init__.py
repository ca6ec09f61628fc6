"""The classifier as a task for private training."""
