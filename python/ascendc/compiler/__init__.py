"""Turns sources into loaded code. Internal: the public entry point is `ascendc.load`.

`prebuild` runs while the SDK is being installed, so it may need only the standard library and filelock.
"""
