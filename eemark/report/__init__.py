"""Results as people read them. Private."""
