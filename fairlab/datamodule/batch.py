"""One batch of rows, which unpacks as `inputs, label, group`."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from lightning.fabric.utilities.apply_func import apply_to_collection
from torch import Tensor
from torch.utils._pytree import register_pytree_node

from fairlab.data.records import Column, Records, Schema
from fairlab.errors import InputError
from fairlab.fitting.sparse_rows import as_tensor, on_host


@dataclass
class Batch:
    """The fields after `group` are there where the loader knows them."""

    inputs: Tensor  # (n, width) floats; images are (n, h, w, 3) uint8 stored, (n, 3, h, w) served
    label: Tensor  # (n,) the class's number, as a float
    group: Tensor  # (n,) int64
    source: Tensor | None = None  # (n,) int64
    person: Tensor | None = None  # (n,) int64
    weight: Tensor | None = None  # (n,) floats; None where all rows count the same

    @classmethod
    def of(cls, batch: Any, groups: int, classes: int = 2) -> Self:
        """From anyone's `(inputs, label, group)`, which the source may follow."""
        if isinstance(batch, cls):
            return batch
        is_tuple = isinstance(batch, Sequence) and len(batch) in (3, 4)
        if not is_tuple or not all(isinstance(field, Tensor) for field in batch[1:]):
            raise InputError(
                "A batch must be (inputs, label, group), where the label and the group are numbers."
            )
        inputs, (label, group, *source) = batch[0], (field.reshape(-1) for field in batch[1:])
        if len(label) != len(group) or len(label) != len(batch[1]):
            raise InputError("A batch needs one label and one group for each row.")
        for name, plural, values, count in [
            ("label", "classes", label, classes),
            ("group", "groups", group, groups),
        ]:
            if len(wrong := values[(values != values.long()) | (values < 0) | (values >= count)]):
                raise InputError(
                    f"A {name} must be {'0 or 1' if count == 2 else f'from 0 to {count - 1}'}, and "
                    f"one is {wrong[0].item()}. For more {plural}, pass {plural}= to the model."
                )
        return cls(inputs, label.float(), group.long(), *(field.long() for field in source))

    @classmethod
    def of_records(cls, records: Records) -> Self:
        """Records whose inputs are what the model reads, on the host."""
        arrays = [records.label.astype(np.float32), records.group, records.source, records.person]
        if (records.weight != 1).any():
            arrays.append((records.weight / records.weight.mean()).astype(np.float32))
        return cls(as_tensor(records.inputs), *map(torch.from_numpy, arrays))

    def records(
        self, groups: int, classes: int, categories: Collection[int] | None = None
    ) -> Records:
        """The inverse of `of_records`, without names. Raw columns come with their `categories`."""
        raw = () if categories is None else range(self.inputs.shape[1])
        columns = tuple(Column("", () if place in (categories or ()) else None) for place in raw)
        schema = Schema(
            "", tuple(map(str, range(classes))), "", tuple(map(str, range(groups))), columns=columns
        )
        return Records.of(schema, **{name: on_host(field) for name, field in self.fields().items()})

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        if len(batches) == 1:
            return batches[0]
        return cls(**{n: torch.cat([getattr(b, n) for b in batches]) for n in batches[0].fields()})

    def __iter__(self) -> Iterator[Tensor]:
        return iter((self.inputs, self.label, self.group))

    def __len__(self) -> int:
        return 3

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def fields(self) -> dict[str, Tensor]:
        return {name: field for name, field in vars(self).items() if field is not None}

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        """Inputs that are a dictionary or a list of tensors are changed tensor by tensor."""
        return replace(self, **{name: _changed(change, f) for name, f in self.fields().items()})

    def pick(self, rows: Tensor | slice) -> Self:
        return self.map(lambda field: field[rows])

    def single(self) -> Self:
        """In single precision, whichever the Trainer works in."""
        return self.map(lambda field: field.float() if field.is_floating_point() else field)

    def to(self, device: torch.device, **_: Any) -> Self:
        return self.map(lambda field: field.to(device, non_blocking=device.type == "cuda"))


def _changed(change: Callable[[Tensor], Tensor], field: Any) -> Any:
    is_nested = isinstance(field, Mapping | list | tuple)
    return apply_to_collection(field, Tensor, change) if is_nested else change(field)


register_pytree_node(  # so that a CUDA graph finds the tensors
    Batch,
    lambda batch: (list(batch.fields().values()), list(batch.fields())),
    lambda fields, names: Batch(**dict(zip(names, fields, strict=True))),
)
