"""The default recipe: a small integer edge, and a station with a head of its own."""
