"""The edge as a local HTTP service, for programs that are not written in Python."""
