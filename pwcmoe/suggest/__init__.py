"""The next word, on the device."""
