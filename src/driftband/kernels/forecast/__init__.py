"""The estimate. No bound's validity depends on it."""
