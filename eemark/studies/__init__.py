"""Work that spans many runs. Private."""
