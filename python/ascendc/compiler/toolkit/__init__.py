"""Stand-ins for the vendor toolkit's programs and folders, and the tool that CMake runs."""
