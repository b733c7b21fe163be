"""Upscaling one scan."""
