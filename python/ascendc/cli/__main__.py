"""Lets builds run the command as `python -m ascendc.cli`."""

from ascendc.cli import main

if __name__ == "__main__":  # A worker process may import this.
    main()
