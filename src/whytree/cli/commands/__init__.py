"""A file for each command: its options, its help, and its checks before any long work."""
