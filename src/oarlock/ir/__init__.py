"""The graph IR, its unknown sizes, the tracer that builds it, and its text."""
