"""Builds the runtime's library alone, with the project's CMakeLists.txt."""

from support import REPOSITORY, run_command


def build_runtime(folder, *options):
    """CMake takes the compiler from CXX. The library ends up in `folder`."""
    run_command("cmake", "-S", REPOSITORY, "-B", folder, "-DASCENDC_RUNTIME_ONLY=ON", *options)
    run_command("cmake", "--build", folder, "--parallel", "2")
    return folder
