"""Differentially private and federated training. It knows no model: a `Task` brings one."""
