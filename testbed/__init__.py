"""What the tests and the benchmarks share: made-up traffic, and servers to run it on."""
