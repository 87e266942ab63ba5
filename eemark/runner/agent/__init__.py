"""The program that looks after one node, and outlives its ranks. Private."""
