"""The parts of a model that can be made with no private row: from public text and label names."""
