"""The station's language model, and the text that it reads."""
