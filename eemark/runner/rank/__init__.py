"""The program of one rank. Thousands start at once, so it imports little. Private."""
