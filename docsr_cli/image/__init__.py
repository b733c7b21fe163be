"""Pages as arrays: the grid, colour, tiling and metrics."""
