"""One build recipe for each kind of output."""
