"""`torch.compile` backends. Importing this registers them, which happens once Dynamo and the device are both loaded."""

from ascendc.backends import _dynamo
from ascendc.backends._npugraph_ex import npugraph_ex
from ascendc.npu._import_hook import when_imported

_dynamo.register_backend("npugraph_ex", npugraph_ex)
when_imported("torch._inductor.compile_fx", _dynamo.refuse_inductor)
