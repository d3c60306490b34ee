import ctypes
import shutil

import pytest
import torch

from support import capture

pytestmark = pytest.mark.slow


@pytest.fixture
def generator(tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    return {"make": "Unix Makefiles", "ninja": "Ninja"}[tool]


@pytest.mark.parametrize("tool", ["make", "ninja"])
def test_asc_as_a_language(write, run, generator):
    write(
        "my project/CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.16)
        find_package(ASC REQUIRED)
        project(demo LANGUAGES ASC CXX)
        set(CMAKE_CXX_STANDARD 17)
        set_source_files_properties(kernel.cpp PROPERTIES LANGUAGE ASC)
        add_library(kernel STATIC kernel.cpp)
        add_executable(demo main.asc)
        target_link_libraries(demo PRIVATE kernel tiling_api register platform m dl)
        target_compile_options(demo PRIVATE $<$<COMPILE_LANGUAGE:ASC>:--npu-arch=dav-2201>)
        """,
    )
    write("my project/value.h", "#define VALUE 1")
    write(
        "my project/kernel.cpp",
        '#include "value.h"\n__global__ void k(int* out) { *out = VALUE; }\nvoid go(void* out) { k<<<1>>>(out); }',
    )
    write(
        "my project/main.asc",
        """
        #include "acl/acl.h"
        void go(void*);
        int main() {
          void* device;
          int value = 0;
          aclInit(nullptr);
          aclrtMalloc(&device, 4, ACL_MEM_MALLOC_HUGE_FIRST);
          go(device);
          aclrtMemcpy(&value, 4, device, 4, ACL_MEMCPY_DEVICE_TO_HOST);
          printf("%d", value);
        }
        """,
    )
    run("cmake", "-S", "my project", "-B", "build", "-G", generator)
    run("cmake", "--build", "build")
    assert run("build/demo").stdout == "1"
    write("my project/value.h", "#define VALUE 2")
    assert "main.asc" not in run("cmake", "--build", "build").stdout
    assert run("build/demo").stdout == "2"


@pytest.mark.parametrize(("tool", "kind"), [("make", "SHARED"), ("ninja", "STATIC")])
def test_generated_launch_stubs(write, run, tmp_path, generator, kind):
    write(
        "my project/CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.16)
        project(demo)
        include(${ASCEND_CANN_PACKAGE_PATH}/compiler/tikcpp/ascendc_kernel_cmake/ascendc.cmake)
        ascendc_library(plain ${KIND} plain.cpp)
        ascendc_include_directories(plain PRIVATE inc)
        ascendc_library(tiled STATIC tiled.cpp)
        ascendc_compile_definitions(tiled PRIVATE -DHAVE_WORKSPACE -DHAVE_TILING)
        add_library(host SHARED host.cpp)
        target_compile_options(host PRIVATE -std=c++11 -Wall -Wextra -Wpedantic -Werror)
        target_link_libraries(host PRIVATE plain tiled ascendcl)
        """,
    )
    write("my project/tiling.h", "struct Tiling { int32_t at, value; };")
    write("my project/inc/entry.h", "#define ENTRY(T) __global__ __aicore__ void put_##T(GM_ADDR out, int at, T value)")
    plain = """
        #include "kernel_operator.h"
        #include "entry.h"
        #include "tiling.h"
        ENTRY(half) { ((int32_t*)out)[at] = 2 * (float)value; }
        extern "C" __global__ __aicore__ void put(__gm__ int32_t* out, Tiling tiling, float scale) {
          out[tiling.at] = tiling.value * scale;
        }
    """
    write("my project/plain.cpp", plain)
    write(
        "my project/tiled.cpp",
        """
        #include "kernel_operator.h"
        #include "tiling.h"
        extern "C" __global__ __aicore__ void tiled(GM_ADDR out, GM_ADDR workspace, Tiling tiling) {
          KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY);
          ((int32_t*)out)[tiling.at] = AscendC::GetUserWorkspace(workspace) - GetSysWorkSpacePtr();
        }
        """,
    )
    write(
        "my project/host.cpp",
        """
        #include "aclrtlaunch_put.h"
        #include "aclrtlaunch_put_half.h"
        #include "aclrtlaunch_tiled.h"
        #include "tiling.h"
        extern "C" int host(int32_t* out, void* workspace, aclrtStream stream) {
          static Tiling tiling;
          int status = ACLRT_LAUNCH_KERNEL(put)(1, stream, out, tiling = {0, 5}, 2);
          tiling = {1, 7};
          status |= aclrtlaunch_put(1, stream, out, &tiling, 3);
          status |= ACLRT_LAUNCH_KERNEL(put_half)(1, stream, out, 2, 1.5f);
          tiling = {3, 0};
          status |= ACLRT_LAUNCH_KERNEL(tiled)(1, stream, out, workspace, &tiling);
          tiling = {};
          return status;
        }
        """,
    )
    root = run("printenv", "ASCEND_HOME_PATH").stdout.strip()
    run("cmake", "-Smy project", "-Bbuild", "-G", generator, f"-DKIND={kind}", f"-DASCEND_CANN_PACKAGE_PATH={root}")
    run("cmake", "--build", "build")
    # A new signature must reach its callers within one build: the linker would not notice.
    write("my project/plain.cpp", plain.replace("float scale", "int64_t scale"))
    assert "tiled.cpp" not in run("cmake", "--build", "build").stdout

    host = ctypes.CDLL(str(tmp_path / "build" / "libhost.so")).host
    host.argtypes = [ctypes.c_void_p] * 3
    out, workspace = torch.zeros(4, dtype=torch.int32).npu(), torch.empty(17 << 20, dtype=torch.uint8).npu()
    graph, status = capture(lambda: host(out.data_ptr(), workspace.data_ptr(), torch.npu.current_stream().npu_stream))
    assert (status, out.tolist()) == (0, [0] * 4)
    graph.replay()
    assert out.tolist() == [10, 21, 3, 16 << 20]
