"""A second implementation of docs/formats.md and docs/computation.md, apart from the engine."""
