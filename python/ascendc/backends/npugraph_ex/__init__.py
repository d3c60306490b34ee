"""`torch.npu.npugraph_ex`: the backend's parts, for those who build their own from them."""

from ascendc.backends._fusion.registered import register_replacement
from ascendc.backends.npugraph_ex import inference, scope
from ascendc.backends.npugraph_ex._compile_fx import compile_fx

__all__ = ["compile_fx", "inference", "register_replacement", "scope"]
