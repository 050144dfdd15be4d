"""A job: a preset, changed by a job file, then by flags, then by `--set`."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, TypeVar

import pydantic
import yaml

from musigain.config.hardware import Hardware
from musigain.config.presets import TASK_ENCODER, merged, preset_changes, preset_settings
from musigain.config.settings import Options, Settings, within
from musigain.errors import InputError, unknown
from musigain.graph import Names, as_tuple
from musigain.readers.content import parsing, read_text
from musigain.readers.options import NodeColumns, ReadOptions, TableMapping
from musigain.storage.location import Location

PATHS = ("catalogue", "out", "labels_file", "features_file", "pairs_file", "start_from", "model")
Part = TypeVar("Part", Settings, ReadOptions)


@dataclass(frozen=True)
class Cluster(Hardware):
    """Where a job runs. With an `address`, `threads` are each worker's; otherwise all share them."""

    workers: int | None = within(None, 1)  # null runs the job in one process
    address: str | None = None
    cpus_per_worker: int | None = within(None, 1)
    gpus: int | None = within(None, 0)  # by default, one a worker while there are enough
    partitions: int | None = within(None, 1, 1024)  # by default, a multiple of the workers
    check_memory: bool = True  # refuse a graph that will not fit

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.device == "cpu" and self.gpus) or (self.device == "cuda" and self.gpus == 0):
            raise InputError(f"device is {self.device}, but gpus is {self.gpus}. Drop one of them.")

    @property
    def uses_ray(self) -> bool:
        return self.workers is not None or self.address is not None


@dataclass(frozen=True)
class Comparison(Options):
    against: Names = "baselines"
    seeds: int = within(3, 1, 1000)


@dataclass(frozen=True)
class Nightly(Options):
    each: bool = False  # every path is a catalogue of its own, with a store of its own under `out`
    keep: int | None = within(None, 1)  # nights; null keeps all
    most_loss: float = within(0.2, 0, 1)  # of any type's nodes, edges or ids
    change_sources: int | None = within(None, 2)  # by default exact if that is cheap, or else 256
    audit: bool = True
    audit_sources: int = within(1024, 2)
    tolerance: float = within(
        0.05, 0, 1
    )  # of the top 5%, that a model may lose before it has drifted
    snapshot: bool = False  # for scoring new nodes until the next night


@dataclass(frozen=True)
class Job(Settings, ReadOptions):
    catalogue: Names = ()  # a file or a folder, or several files
    out: str | None = None
    target: Names = ()
    hide: Names = ()  # ids and node types that stay in the graph but out of the ranking
    labels_file: str | None = None  # the user's own labels, in place of computed ones
    task: str | None = None  # for `predict` and `compare`, in place of ranking
    features_file: str | None = None  # a task's sparse features
    pairs_file: str | None = None  # for link prediction to score
    values: Names = ()  # the labels' columns that graph regression predicts; by default `label`
    start_from: str | None = None  # a model whose training goes on
    model: str | None = None  # for `rescore`
    preset: str = "default"
    encoder: str = "musigain"
    cluster: Cluster = field(default_factory=Cluster)
    compare: Comparison = field(default_factory=Comparison)
    nightly: Nightly = field(default_factory=Nightly)

    def part(self, kind: type[Part]) -> Part:
        return kind(**{option.name: getattr(self, option.name) for option in fields(kind)})

    def changes(self) -> dict[str, Any]:
        """The settings in which the job departs from its preset, encoder and task."""
        usual = preset_settings(self.preset, self.encoder, self.task)
        return differences(asdict(self.part(Settings)), asdict(usual))

    def refuse(self, what: str, *names: str) -> None:
        for name in names:
            if getattr(self, name):
                raise InputError(f"{what} has no use for `{name}`. Leave it out.")

    def locations(self, name: str) -> list[Location]:
        if not (paths := as_tuple(getattr(self, name))):
            how = "as the first argument" if name == "catalogue" else f"with --{name}"
            raise InputError(f"Give `{name}` {how}, or in a job file.")
        return [Location.of(path) for path in paths]

    def location(self, name: str) -> Location:
        return self.locations(name)[0]

    def to_yaml(self) -> str:
        """Every option, with paths that hold from any folder, so that it reruns as it is."""
        values = pydantic.TypeAdapter(Job).dump_python(self, mode="json")
        paths = {
            name: _each(values[name], lambda path: Location.of(path).absolute) for name in PATHS
        }
        first = paths | {"target": list(as_tuple(self.target))}
        return yaml.safe_dump(first | values | first, sort_keys=False, allow_unicode=True)


def differences(given: dict[str, Any], usual: dict[str, Any]) -> dict[str, Any]:
    return {
        name: differences(value, usual[name]) if isinstance(value, dict) else value
        for name, value in given.items()
        if value != usual[name]
    }


def _each(paths: Any, change: Callable[[str], str]) -> Any:
    """Change a path, or every path of a list."""
    if isinstance(paths, list):
        return [_each(path, change) for path in paths]
    return change(paths) if isinstance(paths, str) else paths


class _TextLoader(yaml.SafeLoader):
    """Leaves every value but null as text, so that `007` and `no` stay as they were typed."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for place, key in enumerate(keys):
            if key in keys[:place]:
                raise yaml.MarkedYAMLError(
                    problem=f"{key} is given twice", problem_mark=node.value[place][0].start_mark
                )
        return super().construct_mapping(node, deep)


def resolve(config: str | None, flags: Mapping[str, Any], assignments: Sequence[str]) -> Job:
    """`flags` has dotted names, such as `labels.metric`."""
    given = read_job_file(Location.of(config)) if config else {}
    for name in ("preset", "encoder", "task"):
        if name in given and flags.get(name, given[name]) != given[name]:
            raise InputError(
                f"{config} is written for the {name} {given[name]!r}. Change it there."
            )
    # Flags add to what the file leaves out of the graph or the ranking.
    added = {
        name: [*as_tuple(given.get(name)), *flags[name]]
        for name in ("exclude", "hide")
        if name in flags
    }
    for name, value in [*{**flags, **added}.items(), *map(_parse_assignment, assignments)]:
        for key in reversed(name.split(".")):
            value = {key: value}
        given = merged(given, value)
    if task := given.get("task"):
        given.setdefault("encoder", TASK_ENCODER)
    preset = preset_changes(
        str(given.get("preset", Job.preset)),
        str(given.get("encoder", Job.encoder)),
        task and str(task),
    )
    try:
        return pydantic.TypeAdapter(Job).validate_python(merged(preset, given))
    except pydantic.ValidationError as error:
        raise _explain(error.errors()[0]) from None


def parse_yaml(text: str, source: object) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{source} is not valid YAML: {error}") from None


def read_job_file(file: Location) -> dict[str, Any]:
    if not file.exists() or file.is_folder():
        raise InputError(f"The job file {file} does not exist. Check the path.")
    with parsing(file):
        values = parse_yaml(read_text(file), file) or {}
    if not isinstance(values, dict):
        raise InputError(f"{file} must hold options, as lines of `name: value`.")

    def beside_file(path: str) -> str:
        return (
            path
            if "://" in path
            else os.path.join(os.path.dirname(file.shown), os.path.expanduser(path))
        )

    values = {name: value for name, value in values.items() if value is not None}
    return values | {name: _each(values[name], beside_file) for name in PATHS if name in values}


def _parse_assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes key=value, such as training.epochs=10, not {text!r}.")
    is_yaml = value.startswith(("[", "{")) or value == "null"
    return name.strip(), parse_yaml(value, f"--set {name}") if is_yaml else value


def _explain(error: Mapping[str, Any]) -> InputError:
    # Pydantic adds to a path the member of a union that it tried.
    *section, name = [str(key) for key in error["loc"] if key not in ("str", "int")] or [""]
    path = ".".join([*section, name])
    if isinstance(cause := error.get("ctx", {}).get("error"), InputError):
        return InputError(f"{path}: {cause}" if path else str(cause))
    if error["type"] == "unexpected_keyword_argument":
        return unknown("option", path, _option_names(section))
    given = "" if error["type"] == "missing" else f", not {error['input']!r:.80}"
    return InputError(f"{path}: {error['msg']}{given}.")


def _option_names(section: list[str]) -> list[str]:
    if section[:1] in (["table"], ["tables"]):
        options = asdict(NodeColumns() if section[-2:-1] == ["nodes"] else TableMapping())
    else:
        options = asdict(Job())
        for key in section:
            options = options[key]
    return [".".join([*section, name]) for name in options]
