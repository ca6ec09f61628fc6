"""Signed edges: their format, and how a device fetches, checks and keeps one."""
