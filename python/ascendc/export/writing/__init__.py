"""Turns a traced op into the files of an operator project."""
