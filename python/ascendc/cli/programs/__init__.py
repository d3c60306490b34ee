"""Stand-ins for the vendor toolkit's programs. Each has a row in ascendc.compiler.toolkit.programs."""
