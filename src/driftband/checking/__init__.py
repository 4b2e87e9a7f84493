"""Test the assumptions behind the band on a user's own log."""
