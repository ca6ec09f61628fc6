"""Speech to text, on the device."""
