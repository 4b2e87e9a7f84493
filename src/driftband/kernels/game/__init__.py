"""The opponent model."""
