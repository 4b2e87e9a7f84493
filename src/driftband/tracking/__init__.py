"""One run, from settings and a source to a result."""
