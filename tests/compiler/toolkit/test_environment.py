import platform
import subprocess
from pathlib import Path

import pytest

from ascendc.compiler.toolkit import environment, folder


@pytest.fixture(autouse=True)
def _fresh_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv("ASCEND_OPP_PATH", raising=False)


@pytest.mark.slow
@pytest.mark.parametrize("script", ["set_env.sh", "bin/setenv.bash"])
def test_any_shell_can_source_the_toolkits_script(script, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCENDC_CACHE", str(tmp_path / "it's a $cache"))
    root = folder.toolkit()
    command = ["sh", "-euc", '. "$0"; command -v bisheng; echo "$ASCEND_AICPU_PATH"', root / script]
    printed = subprocess.check_output(command, env={"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}, text=True)
    assert printed.splitlines() == [str(root / "bin/bisheng"), str(root)]


def test_every_link_in_the_toolkit_leads_somewhere():
    root = folder.toolkit()
    assert [path for path in root.rglob("*") if not path.exists()] == []
    for path in ("include/acl/acl.h", "lib64/libascendcl.so", "ccec_compiler/bin/bisheng"):
        assert (root / f"{platform.machine()}-linux" / path).is_file()
    assert (root / "compiler/version.info").read_text().startswith("Version=")


def test_packages_are_installed_outside_the_cache_and_for_one_python(tmp_path, monkeypatch):
    opp = Path(environment.variables()["ASCEND_OPP_PATH"])
    assert opp.is_relative_to(tmp_path / "data")
    assert (opp / "vendors").is_dir()
    monkeypatch.setattr("sys.prefix", "/another/venv")
    assert environment.opp_folder() != opp


def test_the_users_package_folder_is_kept_unless_it_is_a_real_toolkits(tmp_path, monkeypatch):
    ours = environment.opp_folder()
    monkeypatch.setenv("ASCEND_OPP_PATH", str(tmp_path))
    assert environment.opp_folder() == tmp_path
    (tmp_path / "built-in").mkdir()
    assert environment.opp_folder() == ours


def test_a_home_that_cannot_be_written_stops_nothing(write, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(write("file", "")))
    assert not Path(environment.variables()["ASCEND_OPP_PATH"]).exists()
