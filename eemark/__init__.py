"""Energy-efficiency benchmark suite for HPC systems."""

__version__ = "0.1.0"
