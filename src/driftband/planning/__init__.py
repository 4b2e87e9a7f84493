"""What precision a study can reach, before any data is collected."""
