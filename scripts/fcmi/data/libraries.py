"""The inputs and labels of a torch or a Hugging Face `Dataset`, read into memory."""

import sys
from typing import Any

import numpy as np

from fcmi.errors import FcmiError, named_failures

LARGEST_BYTES = 8 * 10**9
PASS_ARRAYS = "Pass the inputs as an array or a list, and the labels as y"


def inputs_and_labels(x: Any, y: Any) -> tuple[Any, Any]:
    """What `fcmi.measure` was given. Anything but those two is returned as it is."""
    if _is_of(x, "datasets", "DatasetDict", "IterableDatasetDict", "IterableDataset"):
        raise FcmiError(f"x is a {type(x).__name__}: pass one split, loaded without streaming")
    if _is_of(x, "datasets", "Dataset"):
        return _of_hugging_face(x, y) if y is None or isinstance(y, str) else (x, y)
    if _is_of(x, "torch.utils.data", "DataLoader"):
        raise FcmiError("x is a DataLoader: pass its `dataset`")
    return _of_torch(x, y) if _is_of(x, "torch.utils.data", "Dataset") else (x, y)


def _is_of(value: Any, module: str, *names: str) -> bool:
    kinds = (getattr(sys.modules.get(module), name, None) for name in names)
    return any(isinstance(kind, type) and isinstance(value, kind) for kind in kinds)


def _of_hugging_face(table: Any, label: str | None) -> tuple[Any, Any]:
    """Several columns give a DataFrame, and a single one a list of its values."""
    if label is not None and label not in table.column_names:
        raise FcmiError(f"y: the Dataset has no column {label!r}, only {table.column_names}")
    names = [name for name in table.column_names if name != label]
    if not names:
        raise FcmiError(f"the Dataset has no column but {label!r}")
    if media := [name for name in names if hasattr(table.features[name], "decode_example")]:
        raise FcmiError(f"the Dataset's column {media[0]!r} holds images or sound. {PASS_ARRAYS}")
    if table.format["type"] == "custom":
        raise FcmiError(f"the Dataset has a transform, which would not be applied. {PASS_ARRAYS}")
    table = table.with_format(None)
    x = table[:][names[0]] if len(names) == 1 else table.select_columns(names).to_pandas()
    if label is None:
        return x, None
    y = table.select_columns(label)[:][label]
    if hasattr(table.features[label], "int2str") and -1 in y:
        raise FcmiError(f"y: row {y.index(-1)} has the {label} -1, which stands for no label")
    return x, y


def _of_torch(dataset: Any, y: Any) -> tuple[Any, Any]:
    if _is_of(dataset, "torch.utils.data", "IterableDataset") or not hasattr(dataset, "__len__"):
        raise FcmiError(f"x is a Dataset whose items cannot be taken by number. {PASS_ARRAYS}")
    if not len(dataset):
        raise FcmiError("x is an empty Dataset")
    with named_failures("the Dataset"):
        if sum(part.nbytes for part in _parts(dataset[0])) * len(dataset) > LARGEST_BYTES:
            raise FcmiError(f"holds over {LARGEST_BYTES / 1e9:g} GB. Pass a Subset of it")
        columns = list(zip(*(_parts(dataset[i]) for i in range(len(dataset))), strict=True))
    if len(columns) == 2 and y is not None:
        raise FcmiError("x is a Dataset of pairs, which hold the labels: leave out y")
    return _stacked(columns[0]), _stacked(columns[1]) if len(columns) == 2 else y


def _parts(item: Any) -> list[np.ndarray]:
    parts = list(item) if isinstance(item, tuple | list) else [item]
    if hasattr(parts[0], "getbands"):
        raise FcmiError("gives Pillow images: give it the transform `ToTensor()`")
    arrays = [np.array(p.detach().cpu().numpy() if hasattr(p, "detach") else p) for p in parts]
    if len(arrays) > 2 or any(array.dtype == object for array in arrays):
        raise FcmiError(f"must give pairs of an input and a label. {PASS_ARRAYS}")
    return arrays


def _stacked(values: tuple[np.ndarray, ...]) -> Any:
    if values[0].dtype.kind == "U":
        return [value.tolist() for value in values]
    return np.stack(values) if len({value.shape for value in values}) == 1 else list(values)
