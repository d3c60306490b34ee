"""Takes a snapshot of everything that Python code can read, as text that another process can compare.

Dynamo guards most of what it inlines (see `inlined`). It guards nothing in code that simply runs while it traces, such
as a function under `allow_in_graph`, a Meta kernel, a decomposition or a pass (see `executed`). Both kinds of code are
followed from each function to the globals, variables and attributes that the function names.
"""
