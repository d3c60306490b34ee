"""Turns sources into loaded code. Internal: its public face is `ascendc.load`.

Whatever `prebuild` imports must work with the standard library alone, since it runs while the SDK is being installed.
"""
