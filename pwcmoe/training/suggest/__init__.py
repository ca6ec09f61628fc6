"""Train a model of the next word."""
