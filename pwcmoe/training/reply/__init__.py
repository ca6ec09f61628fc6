"""Fine-tune the station's language model on texts and replies."""
