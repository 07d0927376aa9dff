"""What `show` draws: one call as its loads and stores, as its lines, and as the origins of its results."""
