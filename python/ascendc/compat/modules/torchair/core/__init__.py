"""Of torchair's core, only the logger is supplied."""
