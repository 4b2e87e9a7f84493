"""The passes that `check` makes over a log. docs/checking-proof.md has their proofs."""
