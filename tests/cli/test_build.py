"""`ascendc build`, and the vendor folder that it installs."""

import shutil
from pathlib import Path

import pytest

from compiler.projects import small_project
from support import ascendc_command

pytestmark = pytest.mark.slow

PROGRAM = Path(__file__).parents[1] / "aclnn/store.cpp"


def test_a_program_without_python_runs_a_moved_vendor_folder(tmp_path):
    folder = small_project.write(
        tmp_path / "project",
        kernel=[("#include", '#define HEADER "step.h"\n#include HEADER\n#include'), ("+ 1", "+ STEP")],
    )
    (tmp_path / "headers").mkdir()
    (tmp_path / "headers/step.h").write_text("#define STEP (2 * HALF_STEP)")
    (tmp_path / "vendor").mkdir()
    (tmp_path / "vendor/notes.txt").write_text("mine")
    output = ascendc_command("build", folder, "--prefix", "vendor", "-I", "headers", "-DHALF_STEP=3", cwd=tmp_path)
    assert f"export ASCEND_CUSTOM_OPP_PATH={tmp_path}/vendor" in output

    vendor = (tmp_path / "vendor").rename(tmp_path / "moved")
    shutil.rmtree(folder)
    shutil.rmtree(tmp_path / "headers")
    options = [
        f"-I{vendor}/op_api/include",
        f"-L{vendor}/op_api/lib",
        f"-Wl,-rpath,{vendor}/op_api/lib",
        "-lcust_opapi",
    ]
    ascendc_command("cc", PROGRAM, *options, "-lnnopbase", "-o", "store", cwd=tmp_path)
    assert ascendc_command("run", "./store", cwd=tmp_path, ASCENDC_ENGINE="host").split() == ["16", "0", "16"]
    assert (vendor / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("option", "words"),
    [("-Imissing", "given with -I"), ("--prefix=file/ops", "file is not"), ("--prefix=a:b", "colon")],
)
def test_a_bad_folder_is_refused_before_the_build(tmp_path, option, words):
    (tmp_path / "file").touch()
    assert words in ascendc_command("build", option, cwd=tmp_path, status=1)


def test_a_kernels_mistake_fails_the_build_and_the_other_ops_are_installed(tmp_path):
    small_project.write(tmp_path / "good")
    small_project.write(tmp_path / "bad", "Bad", kernel=[("data.number", "data.numbr")])
    output = ascendc_command("build", cwd=tmp_path, status=1)
    assert f"{tmp_path}/bad/op_kernel/bad.cpp:6" in output
    assert "Installed Store." in output

    (tmp_path / "build_out/vendors/customize/op_impl/ai_core/tbe/ascendc/Earlier").mkdir()
    assert "removed Earlier from" in ascendc_command("build", cwd=tmp_path, status=1)

    library = tmp_path / "build_out/vendors/customize/op_api/lib/libcust_opapi.so"
    library.write_bytes(b"built for a card")
    shutil.rmtree(tmp_path / "bad")
    assert "Install into another folder" in ascendc_command("build", cwd=tmp_path, status=1)
    assert library.read_bytes() == b"built for a card"
