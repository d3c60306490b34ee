"""Reading an AscendC source, and rewriting it as standard C++."""
