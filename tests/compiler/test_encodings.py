import subprocess
from pathlib import Path

import pytest

import ascendc
from ascendc.compiler import driver, encodings

# In GBK the second byte of each comment's last character is a backslash.
HEADER = "#pragma once\n// 乗\n#define BASE \\\n  40\n"
SOURCE = """#include "../inc/base.h"
/* 核函数 k<<<1>>> */
__global__ __aicore__ void k(int32_t* out) {
  *out = BASE;  // 相乗
  *out += __LINE__;
}
int main() { return BASE + __LINE__; }
"""
AWKWARD = "a b 'c' \"d\" $(touch ran) `touch ran`;é算子"


@pytest.mark.parametrize(
    ("source_as", "header_as", "newline", "folder"),
    [
        ("utf-8-sig", "utf-8-sig", "\r\n", AWKWARD),
        ("gbk", "utf-8", "\r\n", "plain"),
        ("utf-8", "gbk", "\n", AWKWARD),
        ("utf-16", "utf-16", "\r\n", "a b"),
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


def test_a_file_may_mix_utf_8_and_gbk(write, stored):
    write("inc/base.h", "").write_bytes("// 核\n".encode() + HEADER.encode("gbk"))
    assert stored(ascendc.load(write("src/k.asc", SOURCE)).k) == 45


def test_a_transcoded_header_is_watched_and_blamed(write, stored):
    source, header = write("src/k.asc", SOURCE), write("inc/base.h", "")
    for base in (40, 50):
        header.write_text(HEADER.replace("40", str(base)), encoding="gbk")
        assert stored(ascendc.load(source).k) == base + 5
    header.write_text(f"{HEADER}#error 不支持\n", encoding="gbk")
    with pytest.raises(ascendc.BuildError, match=rf"\n{source.parent}/\.\./inc/base\.h:5:.*#error"):
        ascendc.load(source)


@pytest.mark.parametrize("build", [ascendc.load, lambda path: driver.run([str(path)])])
def test_a_huge_source_is_refused_before_it_is_compiled(write, build):
    source = write("huge.asc", "#error compiled\n" + "x" * encodings.MAX_SOURCE_BYTES)
    with pytest.raises(ascendc.BuildError, match=r"huge\.asc is 4\.0 MiB.*at most 4 MiB"):
        build(source)
