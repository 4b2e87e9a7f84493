"""The forecast of the next move in a repeated matrix game."""
