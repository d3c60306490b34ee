"""Helpers that tests in several folders share."""

import ctypes
import hashlib
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import torch

from ascendc.compiler.targets.cuda import modes

REPOSITORY = Path(__file__).resolve().parents[1]
ASCENDC = [sys.executable, "-m", "ascendc.cli"]
ENGINE = os.environ.get("ASCENDC_ENGINE") or "host"
# How much further off the cuda engine's exponential, sine and cosine may be, in units of a float's last place.
NATIVE_ULPS = 3 if ENGINE == "cuda" else 0


def source_file(text):
    """A file that holds the text. Its folder is part of a build's key, so the same text always gets the same one."""
    folder = Path(os.environ["ASCENDC_CACHE"], "sources", hashlib.sha256(text.encode()).hexdigest()[:32])
    path = folder / "kernel.asc"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        draft = folder / f"{os.getpid()}.tmp"  # Another worker may be reading the file already.
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    return path


def run_python(code, *, launcher=(), cwd=None, check=True, **environment):
    """Runs a script in a new process, for whatever a process can do only once."""
    command = [*launcher, sys.executable, "-c", textwrap.dedent(code)]
    env = {**os.environ, **environment}
    done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, timeout=600, check=False)
    assert not check or done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def capture(function, **options):
    """The graph of one call, and that call's result."""
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph, **options):
        result = function()
    return graph, result


def request_for(entry, arguments=(), dtypes=None, tiling_key=None):
    instance = entry.instance(arguments, dtypes or {}, tiling_key)
    return cuda_request(instance, entry.source.build(instance))


class _MixedKernel(ctypes.Structure):
    _fields_ = (("key", ctypes.c_char_p), ("cores", ctypes.c_uint32 * 2))


class _CubeHalf(ctypes.Structure):
    _fields_ = (
        ("library", ctypes.c_size_t * 2),
        ("device_code", ctypes.c_char_p),
        ("kernels", ctypes.POINTER(_MixedKernel)),
        ("kernel_count", ctypes.c_size_t),
    )


class _Code(ctypes.Structure):
    """AscendcCode of kernel_abi.h."""

    _fields_ = (("vector_entry", ctypes.c_void_p), ("cube_half", ctypes.POINTER(_CubeHalf)), ("key", ctypes.c_char_p))


def cuda_request(instance, built):
    """What the runtime would ask for to run that instance on an H100."""
    target = modes.Target(90, ub_bytes=192 << 10, system_workspace_bytes=16 << 20)
    request = modes.Request(built.device_code, instance.name, target, -(-built.export.size // 16) * 16)
    if (code := _Code.from_address(built.export.code)).cube_half:
        half = code.cube_half.contents
        for kernel in half.kernels[: half.kernel_count]:
            if kernel.key == code.key and kernel.cores[1]:
                return request._replace(cores=tuple(kernel.cores), cube_device_code=os.fsdecode(half.device_code))
    return request


def ascendc_command(*words, cwd=None, status=0, **environment):
    """Runs `ascendc`, checks its exit status, and returns all that it printed."""
    return run_command(*ASCENDC, *words, cwd=cwd, status=status, **environment)


def run_command(*words, cwd=None, status=0, **environment):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 900}
    done = subprocess.run(words, cwd=cwd, env={**os.environ, **environment}, check=False, **options)
    assert done.returncode == status, done.stdout
    return done.stdout


def repeat(report, status=1):
    """Runs the command that an accuracy report ends with."""
    return run_command(sys.executable, *re.search(r"To repeat.*: python (.*)", report)[1].split(), status=status)


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", Path(page).read_text(), re.DOTALL | re.MULTILINE)


def install(project, target, *, launcher=()):
    """Builds with the tools at hand, so that no test needs the network."""
    pip = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-deps", "--no-index"]
    run_command(*launcher, *pip, "--target", target, project)
