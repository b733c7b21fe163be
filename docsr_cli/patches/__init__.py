"""Example patches: the database, search, pruning, voting and blending."""
