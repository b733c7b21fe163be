"""Joining several scans of one page."""
