"""What this node is, and the one door to its hardware files. Private."""
