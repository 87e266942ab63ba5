"""MPI, the compiler and the build cache. Private."""
