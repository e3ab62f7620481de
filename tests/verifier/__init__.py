"""A second implementation of docs/computation.md, which shares no code with the engine."""
