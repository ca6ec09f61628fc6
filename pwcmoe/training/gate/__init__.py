"""Train the relevance gate, on requests among things that are said in passing."""
