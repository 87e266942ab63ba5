"""Energy meters, and the arithmetic on their samples. Private."""
