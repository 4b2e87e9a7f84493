"""The certified band. docs/guarantee.md has its proof."""
