"""The way in from Python. `pwcmoe` itself gives these names."""
