"""The finishing steps that the commands use."""

from docsr_cli.finish.modes import greyed, thresholded
from docsr_cli.finish.resampling import eight_bit, resampled
from docsr_cli.finish.transparency import on_white, visible_colour

__all__ = ["eight_bit", "greyed", "on_white", "resampled", "thresholded", "visible_colour"]
