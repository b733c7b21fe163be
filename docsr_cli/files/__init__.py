"""Reading and writing files: the only code that touches the disk."""
