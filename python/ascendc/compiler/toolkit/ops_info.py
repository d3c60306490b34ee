"""Writes aic-<chip>-ops-info.ini, from which a project's own scripts learn which kernels to hand to `opc`."""

from collections.abc import Iterable, Iterator

from ascendc.compiler.projects.definitions import Kind, OpDefinition
from ascendc.compiler.projects.layout import snake_case

# By the vendor's code.
DTYPE_NAMES = {0: "float32", 1: "float16", 2: "int8", 3: "int32", 4: "uint8", 6: "int16", 7: "uint16", 8: "uint32"}
DTYPE_NAMES |= {9: "int64", 10: "uint64", 11: "double", 12: "bool", 16: "complex64", 17: "complex128", 27: "bfloat16"}
ATTRIBUTE_TYPES = {
    Kind.INT: "int",
    Kind.FLOAT: "float",
    Kind.BOOL: "bool",
    Kind.STRING: "str",
    Kind.INT_ARRAY: "listInt",
    Kind.FLOAT_ARRAY: "listFloat",
    Kind.BOOL_ARRAY: "listBool",
}


def text(ops: Iterable[OpDefinition]) -> str:
    return "".join(f"{line}\n" for op in ops for line in _section(op))


def _section(op: OpDefinition) -> Iterator[str]:
    yield f"[{op.name}]"
    for role, tensors in {"input": op.inputs, "output": op.outputs}.items():
        for index, tensor in enumerate(tensors):
            # The scripts refuse a dtype that they do not know. A call takes its dtypes from the host code instead.
            dtypes = [DTYPE_NAMES.get(code, "uint8") for code in tensor.dtypes]
            yield f"{role}{index}.name={tensor.name}"
            yield f"{role}{index}.paramType={'optional' if tensor.is_optional else 'required'}"
            yield f"{role}{index}.dtype={','.join(dtypes)}"
            yield f"{role}{index}.format={','.join(['ND'] * len(dtypes))}"
    if op.attributes:
        yield f"attr.list={','.join(attribute.name for attribute in op.attributes)}"
    for attribute in op.attributes:
        yield f"attr_{attribute.name}.type={ATTRIBUTE_TYPES[attribute.kind]}"
        yield f"attr_{attribute.name}.value=all"
        yield f"attr_{attribute.name}.paramType={'required' if attribute.default is None else 'optional'}"
        if attribute.default is not None:
            value = attribute.default
            written = value.encode("unicode_escape").decode() if isinstance(value, str) else str(value).lower()
            yield f"attr_{attribute.name}.defaultValue={written}"
    yield "dynamicShapeSupport.flag=true"
    yield f"opFile.value={snake_case(op.name)}"
    yield f"opInterface.value={snake_case(op.name)}"
