"""Speed and memory targets, each beside its peer. Run them as `python -m benchmarks.NAME`."""
