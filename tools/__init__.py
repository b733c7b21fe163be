"""Scripts for developers: sample pages, the built-in examples, experiments and benchmarks."""
