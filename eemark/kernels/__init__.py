"""The kernel catalogue, its counts, references and rendering. Private."""
