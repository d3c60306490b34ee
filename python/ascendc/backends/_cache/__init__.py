"""The disk cache behind `cache_compile`, which lets a later process skip tracing and compiling."""
