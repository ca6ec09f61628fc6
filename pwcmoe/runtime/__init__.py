"""The edge for devices without Python: a C runtime, its model file, and the folders that hold them."""
