"""Channels, drifts and trackers."""
