"""Learning from a log of queries that have no labels."""
