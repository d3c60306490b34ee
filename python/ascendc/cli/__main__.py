"""Lets builds run the command as `python -m ascendc.cli`."""

from ascendc.cli import main

main()
