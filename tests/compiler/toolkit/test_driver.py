import shutil
import subprocess

import pytest

import ascendc
from ascendc.compiler.toolkit import driver, folder

KERNELS = """
#include "kernel_operator.h"
#include "step.h"
template <class T> __global__ __aicore__ void add(GM_ADDR data, T step) {
  AscendC::GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer((__gm__ T*)data, 8);
  T total = tensor.GetValue(AscendC::GetBlockIdx()) + step;
  tensor.SetValue(AscendC::GetBlockIdx(), total);
}
extern "C" __global__ __aicore__ void show(GM_ADDR data, uint32_t count) {
  AscendC::GlobalTensor<int32_t> tensor;
  tensor.SetGlobalBuffer((__gm__ int32_t*)data);
  AscendC::printf("showing %u\\n", count);
  AscendC::DumpTensor(tensor, 5, 3);
  tensor.SetValue(count, 0);
}
#define LAUNCH(kernel, blocks, ...) kernel<<<blocks, nullptr, stream>>>(__VA_ARGS__)
void add_do(void* stream, void* data) { LAUNCH(add<int32_t>, 2, data, STEP); }
void show_do(void* stream, void* data, uint32_t count) { show<<<1, nullptr, stream>>>(data, count); }
"""
MAIN = """
#include <cstdio>
#include "acl/acl.h"
#include "tiling/platform/platform_ascendc.h"
#define CHECK(call) if ((call) != ACL_SUCCESS) return __LINE__
void add_do(void* stream, void* data);
void show_do(void* stream, void* data, uint32_t count);
int main(int argc, char**) {
  aclrtStream stream;
  aclrtEvent start, end;
  void* device;
  int32_t* host;
  float elapsed = -1;
  CHECK(aclInit(nullptr));
  CHECK(aclrtSetDevice(0));
  CHECK(aclrtCreateStream(&stream));
  CHECK(aclrtCreateEvent(&start));
  CHECK(aclrtCreateEvent(&end));
  CHECK(aclrtMalloc(&device, 32, ACL_MEM_MALLOC_HUGE_FIRST));
  CHECK(aclrtMallocHost((void**)&host, 32));
  CHECK(aclrtMemset(device, 32, 255, 32));
  host[0] = 30;
  CHECK(aclrtMemcpy(device, 32, host, 4, ACL_MEMCPY_HOST_TO_DEVICE));
  CHECK(aclrtRecordEvent(start, stream));
  add_do(stream, device);
  CHECK(aclrtRecordEvent(end, stream));
  show_do(stream, device, argc > 1 ? 1 << 20 : 7);
  std::printf("status %d\\n", aclrtSynchronizeStream(stream));
  CHECK(aclrtEventElapsedTime(&elapsed, start, end));
  CHECK(aclrtMemcpy(host, 32, device, 32, ACL_MEMCPY_DEVICE_TO_HOST));
  uint64_t ub;
  platform_ascendc::PlatformAscendCManager::GetInstance()->GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub);
  std::printf("%d %d %d, timed %d, ub %d\\n", host[0], host[1], host[7], elapsed >= 0, (int)ub);
  std::printf("overrun %d\\n", aclrtMemcpy(host, 32, device, 64, ACL_MEMCPY_DEVICE_TO_HOST));
  CHECK(aclrtFree(device));
  CHECK(aclrtFreeHost(host));
  CHECK(aclrtDestroyStream(stream));
  CHECK(aclrtResetDevice(0));
  return aclFinalize();
}
"""
WAYS_TO_LAUNCH = """
#include "kernel_operator.h"
#include "acl/acl.h"
template <class T> __global__ __aicore__ void say(T value) { AscendC::printf("%d\\n", int(value)); }
auto global = say<int>;
template <auto kKernel> void run() { kKernel<<<1>>>(3); }
int main() {
  aclInit(nullptr);
  auto local = say<int>;
  global<<<1>>>(1);
  local<<<1>>>(2);
  run<say<int>>();
  say<<<1>>>(4);
  say<int><<<1>>>(5);
}
"""
needs_gdb = pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")


@pytest.fixture
def project(write):
    write("kernels.cpp", KERNELS)
    write("inc/step.h", "#define STEP (6 * SCALE)")
    write("main.cpp", MAIN)
    return ["-Iinc", "-D", "SCALE=2"]


def expected_output():
    summary = f"42 11 0, timed 1, ub {ascendc.platform().ub_bytes}"
    return ["showing 7", "DumpTensor 5, block 0: 42 11 -1", "status 0", summary, "overrun 100000"]


def test_a_program_built_in_steps_runs_and_reports_a_fault(project, run):
    strict = ["-O2", "-std=c++11", "-Wall", "-Wextra", "-Werror"]
    run("bisheng", "-c", "-xasc", "--npu-arch=dav-2201", *strict, *project, "kernels.cpp")
    root = folder.toolkit()
    run("g++", *strict, "-c", "main.cpp", f"-I{root}/include")
    run("g++", "main.o", "kernels.o", f"-L{root}/lib64", "-lascendcl", "-lplatform", "-o", "by_gcc")
    run("bisheng", "main.o", "kernels.o", "-lascendcl", "-l", "tiling_api", "-lm", "-o", "by_bisheng")
    for program in ("./by_gcc", "./by_bisheng"):
        assert run(program).stdout.splitlines() == expected_output()
    faulted = run("./by_gcc", "out of bounds")
    assert "status 507035" in faulted.stdout
    assert "kernels.cpp:14" in faulted.stderr


def test_a_launch_may_name_its_kernel_in_any_way(write, run):
    write("ways.asc", WAYS_TO_LAUNCH)
    run("bisheng", "ways.asc", "-o", "ways")
    assert run("./ways").stdout.split() == ["1", "2", "3", "4", "5"]


@needs_gdb
def test_gdb_stops_inside_a_kernel_of_a_program(project, run):
    run("bisheng", "-g", *project, "main.cpp", "-x", "asc", "--npu-arch", "dav-2201", "kernels.cpp", "-o", "demo")
    script = ["-ex", "break kernels.cpp:7 if total > 20", "-ex", "run", "-ex", "print total"]
    assert "$1 = 42" in run("gdb", "-nx", "-batch", *script, "./demo").stdout


@needs_gdb
def test_gdb_finds_the_lines_and_locals_of_a_loaded_kernel(load_source, tmp_path, monkeypatch, run):
    monkeypatch.setenv("ASCENDC_DEBUG", "1")
    monkeypatch.setenv("ASCENDC_CACHE", str(tmp_path / "cache"))
    load_source("__global__ void k(int32_t* out) {\n  int32_t doubled = 2 * *out;\n  *out = doubled;\n}")
    (library,) = tmp_path.glob("cache/builds-*/*/*.so")
    shown = run("gdb", "-nx", "-batch", "-ex", "info scope kernel.asc:3", "-ex", "list kernel.asc:3,3", library).stdout
    assert "Symbol doubled is a" in shown
    assert "*out = doubled;" in shown


@pytest.fixture
def small(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("value.h", "#define VALUE 41")
    return write("k.asc", '#include "value.h"\n__global__ void k(int) {}\nint main() { k<<<1>>>(VALUE); }')


def test_preprocessing_alone(small, capfd):
    assert driver.run(["-E", "k.asc"]) == 0
    assert "(41)" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("flags", "file", "target"),
    [
        ("-c -MD", "k.d", "k.o"),
        ("-c -MMD -MP -MFdeps -MTgoal -o x.o", "deps", "goal"),
        ("-MD -o program", "program.d", "program"),
        ("-MM -MF deps", "deps", "k.o"),
        ("-M -o deps", "deps", "k.o"),
    ],
)
def test_dependency_files(small, flags, file, target):
    assert driver.run([*flags.split(), "k.asc"]) == 0
    named, *needed = small.with_name(file).read_text().replace("\\\n", "").splitlines()[0].split()
    assert named == f"{target}:"
    assert {str(small), str(small.with_name("value.h"))} <= set(needed)


def test_a_response_file_holds_options_and_sources(small, write):
    write("words", "-c 'k.asc'\n-o \"an object.o\"")
    assert driver.run(["@words"]) == 0
    assert " T main" in subprocess.check_output(["nm", "an object.o"], text=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--npu-arch=dav-3510 k.asc", "dav-3510 is not supported.*Use dav-2201"),
        ("-c", "nothing to compile"),
        ("k.asc -o", "-o needs a value"),
        ("absent.asc", "absent.asc is not a file"),
        ("-c k.asc k.asc -o both.o", "one source at a time"),
    ],
)
def test_a_wrong_command_line_is_explained(small, words, message):
    with pytest.raises(ascendc.BuildError, match=message):
        driver.run(words.split())


def test_an_error_names_the_users_line(write, run):
    write("bad.asc", "__global__ void k(int) {}\nvoid host() {\n  k<<<1,\n    nullptr>>>(absent);\n}")
    done = run("bisheng", "-c", "bad.asc", check=False)
    assert done.returncode == 1
    assert "bad.asc:4:" in done.stderr
    assert "Traceback" not in done.stderr


def test_warnings_are_shown_and_a_division_by_zero_is_a_fault(write, run):
    write(
        "k.asc",
        """
        #include "acl/acl.h"
        #warning mind the tail
        __global__ void k(int rows) { printf("%d", 8 / rows); }
        __global__ void idle(int rows) { int each = 8 / rows; if (rows != 0) printf("%d", each); }
        int main(int argc, char**) {
          idle<<<1>>>(argc - 1);
          printf("%d ", aclrtSynchronizeStream(nullptr));
          k<<<1>>>(argc - 1);
          printf("%d", aclrtSynchronizeStream(nullptr));
        }
        """,
    )
    assert "k.asc:2:2: warning: #warning mind the tail" in run("bisheng", "k.asc").stderr
    done = run("./a.out")
    assert done.stdout == "0 507035"
    assert "k.asc:3: integer division by zero" in done.stderr
