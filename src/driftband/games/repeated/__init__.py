"""Repeated matrix games, in which the opponent reacts to the moves so far."""
