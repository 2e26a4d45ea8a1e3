"""Finding the fewest and cheapest victims."""
