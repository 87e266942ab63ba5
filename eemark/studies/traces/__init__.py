"""What a trace says about the runtimes that were not run."""
