"""From what agents and ranks reported to a result document. Private."""
