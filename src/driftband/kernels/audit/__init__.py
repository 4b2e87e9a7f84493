"""Streams in which some rows are audited. docs/audits-proof.md has the method."""
