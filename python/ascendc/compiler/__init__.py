"""Turns sources into loaded code. Internal: the public entry point is `ascendc.load`.

`prebuild` runs while the SDK is being installed, so the modules that it imports may import only the standard library.
"""
