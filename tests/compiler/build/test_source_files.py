import re
import subprocess
from pathlib import Path

import pytest

import ascendc
from ascendc.compiler.build import source_files
from ascendc.compiler.toolkit import driver

# In GBK the second byte of 乗 is a backslash.
HEADER = "#pragma once\n// 乗法\n#define BASE \\\n  40\n"
SOURCE = """#include "../inc/base.h"
/* 核函数 k<<<1>>> // 相乗
*/ __global__ __aicore__ void k(int32_t* out) {
  *out = BASE;  // 相加
  *out += __LINE__;
}
int main() { return BASE + __LINE__; }
"""
AWKWARD = "a b 'c' \"d\" $(touch ran) `touch ran`;é算子"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source_as", "header_as", "newline", "folder"),
    [
        ("utf-8-sig", "utf-8-sig", "\r\n", AWKWARD),
        ("gbk", "gbk", "\r\n", "a b"),
    ],
)
def test_sources_as_people_save_them(tmp_path, monkeypatch, stored, source_as, header_as, newline, folder):
    monkeypatch.chdir(tmp_path)
    source, header = tmp_path / folder / "src" / f"{folder}.asc", tmp_path / folder / "inc" / "base.h"
    for path, text, encoding in [(source, SOURCE, source_as), (header, HEADER, header_as)]:
        path.parent.mkdir(parents=True)
        path.write_text(text, encoding=encoding, newline=newline)
    assert stored(ascendc.load(source).k) == 45
    assert driver.run([str(source), "-MD", "-MF", "deps", "-o", "program"]) == 0
    assert subprocess.run(["./program"], check=False).returncode == 47
    assert not list(tmp_path.rglob("ran"))
    needed = Path("deps").read_text().replace("\\\n", "").replace("\\ ", "\0").replace("$$", "$").split()[1:]
    assert {source, header} <= {Path(name.replace("\0", " ")).resolve() for name in needed}


@pytest.mark.parametrize(
    ("name", "encoding", "message"),
    [
        ("inc/base.h", "gbk", r"base\.h:2: this comment ends in the byte of a backslash"),
        ("inc/base.h", "utf-16", r"base\.h is saved as UTF-16"),
        ("src/k.asc", "utf-16", r"k\.asc is saved as UTF-16"),
    ],
)
def test_a_file_that_would_be_misread_is_refused_with_a_command_that_mends_it(write, name, encoding, message):
    texts = {"src/k.asc": SOURCE, "inc/base.h": HEADER.replace("乗法", "相乗")}
    paths = {known: write(f"{AWKWARD.replace('`', '')}/{known}", text) for known, text in texts.items()}
    paths[name].write_text(texts[name], encoding=encoding, newline="\r\n")
    preprocess = [str(paths["src/k.asc"]), "-E", "-o", str(output := write("output", ""))]
    with pytest.raises(ascendc.BuildError, match=message):
        driver.run(preprocess)
    with pytest.raises(ascendc.BuildError, match=message) as caught:
        ascendc.load(paths["src/k.asc"])
    subprocess.run(re.search("`(iconv .*)`", str(caught.value))[1], shell=True, check=True, cwd=output.parent)
    assert driver.run(preprocess) == 0
    assert "*out = 40;" in output.read_text()
    assert not list(output.parent.rglob("ran"))


def test_a_condition_is_seen_past_a_byte_order_mark_a_string_and_a_macro(load_source, stored):
    kernels = load_source("""\ufeff#define IS_NZ (FORMAT_X == FORMAT_FRACTAL_NZ)
        const char* const kPattern = "*/*";
        __global__ void k(int32_t* x) {
        #if IS_NZ
          *x = 1;
        #else
          *x = 2;
        #endif
        }
    """)
    assert stored(kernels.k) == 2


@pytest.mark.parametrize("build", [ascendc.load, lambda path: driver.run([str(path)])])
def test_a_huge_source_is_refused_before_it_is_compiled(write, build):
    source = write("huge.asc", "#error compiled\n" + "x" * source_files.MAX_BYTES)
    with pytest.raises(ascendc.BuildError, match=r"huge\.asc is 4\.0 MiB.*at most 4 MiB"):
        build(source)
