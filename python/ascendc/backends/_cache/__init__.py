"""The disk cache that skips tracing."""
