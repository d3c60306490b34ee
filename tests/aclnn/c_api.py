"""Calls a project's aclnn functions through ctypes, as a binding that carries its own macro does."""

import ctypes
from ctypes import byref, c_char_p, c_int64, c_uint64, c_void_p

import torch

_CODES = {torch.float32: 0, torch.float16: 1, torch.int32: 3, torch.int64: 9}


class Api:
    def __init__(self, vendor_folder):
        self.library = ctypes.CDLL(str((vendor_folder / "op_api/lib/libcust_opapi.so").resolve()))
        self.library.aclCreateTensor.restype = self.library.aclCreateIntArray.restype = c_void_p
        self.library.ascendc_last_error.restype = c_char_p

    def message(self):
        return self.library.ascendc_last_error().decode()

    def tensor(self, tensor):
        sizes, strides = ((c_int64 * tensor.dim())(*numbers) for numbers in (tensor.shape, tensor.stride()))
        layout = sizes, c_uint64(tensor.dim()), _CODES[tensor.dtype], strides, c_int64(tensor.storage_offset())
        storage = c_void_p(tensor.untyped_storage().data_ptr())
        return c_void_p(self.library.aclCreateTensor(*layout, 2, None, c_uint64(0), storage))

    def prepare(self, op, *arguments):
        """Returns the status, the workspace's size and the executor. The descriptors are gone by then."""
        values = [self.tensor(value) if isinstance(value, torch.Tensor) else value for value in arguments]
        size, executor = c_uint64(), c_void_p()
        status = getattr(self.library, f"aclnn{op}GetWorkspaceSize")(*values, byref(size), byref(executor))
        for given, value in zip(arguments, values, strict=True):
            assert not isinstance(given, torch.Tensor) or self.library.aclDestroyTensor(value) == 0
        return status, size.value, executor

    def launch(self, op, size, executor):
        freed_workspace = c_void_p(torch.empty(size, dtype=torch.uint8, device="npu").data_ptr())
        stream = c_void_p(torch.npu.current_stream().npu_stream)
        return getattr(self.library, f"aclnn{op}")(freed_workspace, c_uint64(size), executor, stream)

    def call(self, op, *arguments):
        status, size, executor = self.prepare(op, *arguments)
        if status or self.launch(op, size, executor):
            raise RuntimeError(self.message())
