"""Differentially private and federated training. Nothing else in the package depends on it."""
