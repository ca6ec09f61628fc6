"""Amounts, numbers, dates, times, durations and names: where they stand, and what they mean."""
