"""The inverse problem: what a scanner does to a page, and the solvers that undo it."""
