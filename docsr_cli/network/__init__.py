"""The neural networks: their inputs, reading a page's scanner with them, and running them."""
