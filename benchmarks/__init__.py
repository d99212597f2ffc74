"""Side-by-side timings of labelgap and its peers. Run `python -m benchmarks`."""
