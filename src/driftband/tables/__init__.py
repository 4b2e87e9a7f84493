"""Tables and files: reading, cleaning, grouping, saved state and `track`."""
