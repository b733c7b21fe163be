"""Turning a command into jobs, and seeing them through on worker processes or a cluster."""
