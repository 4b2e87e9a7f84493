"""Seeded logs whose truth is known."""
