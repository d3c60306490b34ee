"""Finds every combination of dtypes that an op takes. Its declaration names only those of its first tensor."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from ascendc.export.interface import ExportError
from ascendc.export.tracing import expressions as ex
from ascendc.export.tracing.functions import Dtypes, Tracer, dtype_symbol, refuse_extra_work
from ascendc.launch.values import CXX_TYPES

_SAMPLE_SHAPES = ((3, 32), (32,), (2, 3, 32))  # The first for which the op has samples is used.
_MAX_GUESSES = 500


class Combinations:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._interface, op = tracer, tracer.interface, tracer.interface.op
        if unknown := [dtype for dtype in op.dtypes if dtype not in CXX_TYPES]:
            raise ExportError(f"{op.name} declares {unknown[0]}, for which AscendC has no type. Leave it out.")
        self.notes: list[str] = []
        self._samples = {dtype: self._make_samples(dtype) for dtype in op.dtypes}
        self._results: dict[tuple[Any, ...], list[Dtypes]] = {}
        self.columns: list[Dtypes] = []  # Each has every input and result.
        for dtype in op.dtypes:
            found = self._columns_for(dtype, True) or self._columns_for(dtype, False)
            self.columns += (column for at, column in enumerate(found) if column not in found[:at])
        if not self.columns:
            raise ExportError(f"{op.name} refused every call that was tried. Give it @op.samples that it takes.")

    def calls(self, dtypes: Dtypes) -> list[list[Any]]:
        """The samples that the op takes in these dtypes, each as the results and then the arguments."""
        found = []
        for sample in self._samples[dtypes[self._interface.inputs[0].name]]:
            pairs = zip(self._interface.parameters, sample, strict=True)
            values = [value.to(dtypes[each.name]) if torch.is_tensor(value) else value for each, value in pairs]
            try:
                made = self._interface.op._allocate_by_position(*values)
            except Exception:
                continue
            found.append([*(() if made is None else made if isinstance(made, tuple) else (made,)), *values])
        return found

    def _make_samples(self, dtype: torch.dtype) -> list[Sequence[Any]]:
        def make(shape: Any, dtype: torch.dtype = dtype, low: Any = None, high: Any = None) -> torch.Tensor:
            sizes = (shape,) if isinstance(shape, int) else tuple(shape)
            return torch.testing.make_tensor(sizes, dtype=dtype, device="cpu", low=low, high=high).to("npu")

        op = self._interface.op
        try:
            each_shape = (list(op._samples(make, shape) or ()) for shape in _SAMPLE_SHAPES if op._samples)
            made: list[Any] = next(filter(None, each_shape), [])
        except Exception as error:
            raise ExportError(f"The samples of {op.name} raised {error!r}. Make `ascendc test` pass first.") from error
        samples = (sample if isinstance(sample, tuple | list) else (sample,) for sample in made)
        return [(*sample, *op._arguments._defaults[len(sample) :]) for sample in samples]

    def _columns_for(self, dtype: torch.dtype, is_all_present: bool) -> list[Dtypes]:
        names = [tensor.name for tensor in self._interface.inputs]

        def accepted(row: Sequence[torch.dtype]) -> list[Dtypes]:
            if (key := (*row, is_all_present)) not in self._results:
                self._results[key] = self._with_results(dict(zip(names, row, strict=True)), is_all_present)
            return self._results[key]

        seen = [
            {
                each.name: value.dtype
                for each, value in zip(self._interface.parameters, sample, strict=True)
                if torch.is_tensor(value)
            }
            for sample in self._samples[dtype]
        ]
        usual = dict.fromkeys(names, dtype) | {name: given for sample in seen for name, given in sample.items()}
        starts = [row for sample in seen if accepted(row := (dtype, *((usual | sample)[name] for name in names[1:])))]
        if not starts:
            likely = dict.fromkeys([dtype, torch.int32, torch.int64, *CXX_TYPES])
            guesses = itertools.islice(itertools.product([dtype], *[likely] * len(names[1:])), _MAX_GUESSES)
            starts = list(itertools.islice(filter(accepted, guesses), 1))
        columns: list[Dtypes] = []
        for start in dict.fromkeys(starts):
            choices = [[dtype]]
            for at in range(1, len(names)):
                others = [each for each in CXX_TYPES if accepted((*start[:at], each, *start[at + 1 :]))]
                # An op that takes any dtype here does not check it, and its kernel is unlikely to handle them all.
                is_unchecked = len(others) == len(CXX_TYPES)
                choices.append(list(dict.fromkeys([start[at], *(() if is_unchecked else others)])))
                source = "those of its samples" if seen else "that of the first tensor"
                note = f"The op does not check the dtype of '{names[at]}', so the project declares only {source}."
                self.notes += [note] * (is_unchecked and note not in self.notes)
            columns += (column for row in itertools.product(*choices) for column in accepted(row))
        return columns

    def _with_results(self, inputs: Dtypes, is_all_present: bool) -> list[Dtypes]:
        """Adds the dtypes of the results, which may depend on the attributes. There are none if the op refuses."""
        results, program = self._interface.results, self._tracer.allocation(inputs, is_all_present=is_all_present)
        rows: list[Sequence[torch.dtype]] = []
        if program.values is not None:
            everything = self._tracer.allocation(inputs).values or program.values
            rows += itertools.product(*(_choices(everything[dtype_symbol(result)]) for result in results))
        elif program.gaps:
            rows += ([tensor.dtype for tensor in call[: len(results)]] for call in self.calls(inputs))
            if not any(self._samples.values()):
                refuse_extra_work(program.gaps)
                raise ExportError(
                    f"{program.gaps[0]}. Without that or @op.samples, the op's dtypes are unknown. Add samples."
                )
        rows = [row for row in rows if all(dtype in CXX_TYPES for dtype in row)]
        return [{**inputs, **{each.name: dtype for each, dtype in zip(results, row, strict=True)}} for row in rows]


def _choices(dtype: ex.Expression) -> list[torch.dtype]:
    return [dtype.value] if dtype.is_constant else [*_choices(dtype.operands[1]), *_choices(dtype.operands[2])]
