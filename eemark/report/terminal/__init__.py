"""What commands show on a terminal or in a batch log. Private."""
