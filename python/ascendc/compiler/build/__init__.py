"""Running the C++ compiler, and caching what it builds."""
