"""`--straighten`: turning a page upright, taking out its skew, and flattening a photographed sheet."""
