"""Players' statistics from poker hand histories."""
