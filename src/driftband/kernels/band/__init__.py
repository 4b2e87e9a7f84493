"""The certified band. docs/proofs.md has its proof."""
