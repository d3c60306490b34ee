"""A torch that is installed later gets a bridge of its own, or a clear error."""

import dataclasses

import pytest

from ascendc import _paths
from ascendc.compiler.build import cache
from ascendc.compiler.build.torch_build import Torch
from ascendc.compiler.targets import bridge
from support import run_python

pytestmark = pytest.mark.torch_internals


@pytest.mark.parametrize("change", [{"version": "2.12.7"}, {"git_version": "0" * 40}, {"cxx11_abi": False}])
def test_a_bridge_serves_only_the_torch_that_it_was_built_for(change):
    def find(torch):
        return cache.find(bridge.recipe(torch, _paths.library_dir()), _paths.library_dir() / "prebuilt")

    assert find(Torch.imported()) is not None
    assert find(dataclasses.replace(Torch.imported(), **change)) is None


@pytest.mark.slow
def test_an_upgrade_with_no_compiler_names_the_remedy_and_leaves_torch_usable(tmp_path):
    done = run_python(
        """
        import os, torch, ascendc
        real, torch.version.git_version = torch.version.git_version, "0" * 40
        path, os.environ["PATH"] = os.environ["PATH"], ""
        try:
            import ascendc.npu
        except ascendc.BuildError as error:
            print(error)
        assert not hasattr(torch, "npu")
        torch.version.git_version, os.environ["PATH"] = real, path
        import ascendc.npu
        assert torch.ones(2, device="npu").sum().item() == 2
        """,
        CXX="",
    )
    assert "No C++ compiler was found. Install g++" in done.stdout


def test_versions_out_of_range():
    with pytest.raises(RuntimeError, match=r"but 2\.9\.1 is installed\. Upgrade torch"):
        dataclasses.replace(Torch.imported(), version="2.9.1").check_supported()
    with pytest.warns(UserWarning, match=r"has not been tested with 3\.0\.0"):
        dataclasses.replace(Torch.imported(), version="3.0.0").check_supported()
