"""How options are merged, and how their annotations check and convert them.

Job files, `--set` and Python calls all pass through here, so they accept and refuse the same values.
"""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from enum import Enum
from fractions import Fraction
from functools import wraps
from math import inf
from numbers import Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, ParamSpec, Self, TypeVar, Union, get_args, get_origin

import numpy as np
import pyarrow as pa

from musigain.errors import InputError, unknown

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Range:
    """Bounds a number, as in `Annotated[int, Range(1, 64)]`. Both ends are allowed, but not infinity."""

    low: float
    high: float = inf

    def __contains__(self, number: float) -> bool:
        return self.low <= number <= self.high and number < inf

    def __str__(self) -> str:
        return f"at least {self.low}" if self.high == inf else f"from {self.low} to {self.high}"


Count = Annotated[int, Range(1)]
Seed = Annotated[int, Range(0, 2**63 - 1)]
Share = Annotated[float, Range(0, 1)]
NonNegative = Annotated[float, Range(0)]

_MISMATCH = object()
_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}
_TYPE_NAMES = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    NoneType: "null",
    dict: "a mapping",
    tuple: "a list",
    Sequence: "a list",
}


@dataclass(frozen=True)
class Options:
    """A group of options. A subclass checks in `__post_init__` what its annotations cannot say."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = validate(getattr(self, field.name), field.type, field.name)
            object.__setattr__(self, field.name, value)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with these changes. A nested mapping changes only the options that it names."""
        return validate(merged(self, changes), type(self), "")


def merged(base: Any, change: Any) -> Any:
    """`change` laid over `base`. Mappings merge at every depth, and any other value replaces."""
    old = vars(base) if isinstance(base, Options) else base
    if not (isinstance(old, Mapping) and isinstance(change, Mapping)):
        return change
    return {**old, **{name: merged(old.get(name), value) for name, value in change.items()}}


def validate(value: Any, annotation: Any, name: str) -> Any:
    """The value as the annotation declares it. `name` is the dotted option, for messages."""
    converted = _convert(value, annotation, name)
    if converted is not _MISMATCH:
        return converted
    if get_origin(annotation) is Literal:
        raise unknown(name, str(value), map(str, get_args(annotation)))
    *others, last = _alternatives(annotation)
    allowed = f"{', '.join(others)} or {last}" if others else last
    raise InputError(f"{name} must be {allowed}, not {value!r:.80}.")


def validated(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Makes a public function validate its arguments."""
    signature = inspect.signature(function)

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        given = signature.bind(*args, **kwargs)
        for name, value in given.arguments.items():
            given.arguments[name] = validate(value, function.__annotations__.get(name, Any), name)
        return function(*given.args, **given.kwargs)

    return call


def _convert(value: Any, annotation: Any, name: str) -> Any:
    """Returns `_MISMATCH` for a value of another kind, and raises for a fault inside the value."""
    kind, parts = get_origin(annotation) or annotation, get_args(annotation)
    if kind is Any or (value is None and NoneType in parts):
        return value
    if kind in (Union, UnionType):
        attempts = (_convert(value, part, name) for part in parts)
        return next((attempt for attempt in attempts if attempt is not _MISMATCH), _MISMATCH)
    if kind is Literal:
        return next((part for part in parts if _scalar(value, type(part)) == part), _MISMATCH)
    if kind is Annotated:
        number = _scalar(value, parts[0])
        if number is not _MISMATCH and number not in parts[1]:
            raise InputError(f"{name} must be {parts[1]}, not {number}.")
        return number
    if kind in (str, int, float, bool):
        return _scalar(value, kind)
    if kind in (tuple, Sequence):
        return () if value is None and kind is Sequence else _items(value, parts, name)
    if kind is dict and isinstance(value, Mapping):
        return {
            validate(key, parts[0], f"A key of {name}"): validate(item, parts[1], f"{name}.{key}")
            for key, item in value.items()
        }
    if issubclass(kind, Options) and isinstance(value, Mapping):
        return _options(value, kind, name)
    return value if isinstance(value, kind) else _MISMATCH


def _scalar(value: Any, kind: type) -> Any:
    """Job files hold only text, so every scalar is converted by way of its text."""
    if isinstance(value, Enum):
        value = value.value
    elif isinstance(value, pa.Scalar):  # such as an id from a table of labels
        value = value.as_py()
    elif isinstance(value, Fraction):
        value = float(value)
    if not isinstance(value, str | Real | np.bool_):
        return _MISMATCH
    text = str(value)
    if kind is bool:
        return _BOOLEANS.get(text.lower(), _MISMATCH)
    if isinstance(value, bool | np.bool_):
        return _MISMATCH
    try:
        return kind(re.sub(r"\.0+$", "", text) if kind is int else text)
    except ValueError:
        return _MISMATCH


def _items(value: Any, parts: tuple[Any, ...], name: str) -> Any:
    """Always a tuple, so that equal options have equal keys."""
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        return _MISMATCH
    items = tuple(value)
    if parts[1:] in ((), (...,)):
        parts = parts[:1] * len(items)
    if len(items) != len(parts):
        raise InputError(f"{name} must have {len(parts)} items, not {len(items)}.")
    return tuple(validate(item, parts[k], f"{name}[{k}]") for k, item in enumerate(items))


def _options(values: Mapping[Any, Any], kind: type[Options], name: str) -> Options:
    prefix = name and f"{name}."
    annotations = {field.name: field.type for field in fields(kind)}
    for key in values:
        if key not in annotations:
            raise unknown("option", f"{prefix}{key}", [prefix + known for known in annotations])
    values = {key: validate(value, annotations[key], prefix + key) for key, value in values.items()}
    try:
        return kind(**values)
    except InputError as error:  # from a rule in __post_init__, which does not know the dotted name
        raise InputError(f"{name}: {error}" if name else str(error)) from None


def _alternatives(annotation: Any) -> list[str]:
    """What the annotation allows, in words."""
    kind, parts = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, UnionType):
        return [words for part in parts for words in _alternatives(part)]
    if kind is Literal:
        return list(map(repr, parts))
    if kind is Annotated:
        return _alternatives(parts[0])
    if issubclass(kind, Options):
        return ["a mapping of options"]
    return [_TYPE_NAMES.get(kind, f"a {kind.__name__}")]
