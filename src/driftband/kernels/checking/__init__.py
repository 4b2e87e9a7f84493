"""The passes that `check` makes over a log. docs/checking.md has their proofs."""
