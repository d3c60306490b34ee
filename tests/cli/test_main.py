from support import run_python


def test_the_command_starts_without_torch():
    # A build starts it once for each source.
    run_python("import sys, ascendc.cli.cc; assert 'torch' not in sys.modules")
