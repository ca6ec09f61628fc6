"""Distil a tuned station into a shallow one."""
