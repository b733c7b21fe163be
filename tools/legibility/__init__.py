"""Fitting and checking the legibility model: `python -m tools.legibility.fit --help`."""
