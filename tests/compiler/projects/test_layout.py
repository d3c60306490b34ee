import pytest

from ascendc import BuildError
from ascendc.compiler.projects.layout import Layout, snake_case


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    ("op", "name"),
    [
        ("AddCustom", "add_custom"),
        ("BEVPoolV3", "bev_pool_v3"),
        ("VSC3", "vsc3"),
        ("Nms3dNormal", "nms3d_normal"),
        ("Add_Two", "add_two"),
    ],
)
def test_snake_case(op, name):
    assert snake_case(op) == name


def test_only_this_chips_sources_are_found(tmp_path):
    skipped = ["a/op_host/arch35/a.cpp", "a/op_host/op_api/l0.cpp", "a/op_host/aclnn_a.cpp", "build_out/op_host/a.cpp"]
    skipped += ["a/tests/ut/op_host/test_a.cpp", ".git/op_host/a.cpp", "env/pyvenv.cfg", "env/op_host/a.cpp"]
    make(tmp_path, dict.fromkeys(["a/op_host/a.cpp", "a/op_host/arch32/b.cc", "a/op_host/a.h", *skipped], ""))
    (tmp_path / "a/op_host/loop").symlink_to(tmp_path)
    host = tmp_path / "a/op_host"
    assert Layout(tmp_path).host_sources == {host: [host / "a.cpp", host / "arch32/b.cc"]}


def test_a_project_may_be_installed_into_its_own_folder(tmp_path):
    copy = "op_impl/ai_core/tbe/ascendc/MyOp/op_kernel/my_op.cpp"
    make(tmp_path, dict.fromkeys(["op_host/a.cpp", "op_kernel/my_op.cpp", copy], ""))
    assert Layout(tmp_path).kernel_of("MyOp", tmp_path / "op_host") == tmp_path / "op_kernel/my_op.cpp"


def test_the_nearest_kernel_and_header_win(tmp_path):
    names = [f"{op}/{name}" for op in "ab" for name in ("op_host/h.cpp", "op_kernel/my_op.cpp", "inc/util.h")]
    make(tmp_path, dict.fromkeys(names, "") | {"b/op_host/h.cpp": '#include "util.h"\n#include <vector>\n'})
    make(tmp_path, {"b/inc/util.h": '#include "log/log.h"', "include/log/log.h": "", "other/vector": ""})
    layout = Layout(tmp_path)
    assert layout.kernel_of("MyOp", tmp_path / "b/op_host") == tmp_path / "b/op_kernel/my_op.cpp"
    assert layout.include_dirs_for(tmp_path / "b/op_host/h.cpp") == [
        tmp_path / name for name in ("b/op_host", "b/inc", "include")
    ]


def test_one_ops_folder_finds_the_headers_of_its_repository(tmp_path):
    make(tmp_path, {"setup.py": "", "include/shared.h": "", "ops/a/op_host/a.cpp": '#include "shared.h"'})
    assert tmp_path / "include" in Layout(tmp_path / "ops/a").include_dirs_for(tmp_path / "ops/a/op_host/a.cpp")


def test_a_folder_that_is_no_project(tmp_path):
    with pytest.raises(FileNotFoundError, match="not a folder"):
        Layout(tmp_path / "missing")
    with pytest.raises(BuildError, match="no op_host/ folder"):
        Layout(tmp_path)
