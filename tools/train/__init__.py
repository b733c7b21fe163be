"""Makes the built-in examples: renders pages, trains the guide on them and packs both."""
