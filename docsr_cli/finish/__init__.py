"""What follows restoring: resampling, cleaning, thresholding, layering and legibility."""
