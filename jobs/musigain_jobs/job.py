"""A job: a preset, changed by a job file, then by flags, then by `--set`."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Annotated, Any, TypeVar

import yaml

from musigain.config.hardware import Hardware
from musigain.config.options import Count, Options, Range, Share, merged
from musigain.config.presets import TASK_ENCODER, preset_changes, preset_settings
from musigain.config.settings import Settings
from musigain.errors import InputError
from musigain.graph import Names, as_tuple
from musigain.readers.content import parsing, read_text
from musigain.readers.options import ReadOptions
from musigain.storage.location import Location

PATHS = ("catalogue", "out", "labels_file", "features_file", "pairs_file", "start_from", "model")
Part = TypeVar("Part", Settings, ReadOptions)


@dataclass(frozen=True)
class Cluster(Hardware):
    """Where a job runs. With an `address`, `threads` are each worker's; otherwise all share them."""

    workers: Count | None = None  # null runs the job in one process
    address: str | None = None
    cpus_per_worker: Count | None = None
    gpus: Annotated[int, Range(0)] | None = None  # by default, one a worker while there are enough
    partitions: Annotated[int, Range(1, 1024)] | None = (
        None  # by default, a multiple of the workers
    )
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
    seeds: Annotated[int, Range(1, 1000)] = 3


@dataclass(frozen=True)
class Nightly(Options):
    each: bool = False  # every path is a catalogue of its own, with a store of its own under `out`
    keep: Count | None = None  # nights; null keeps all
    most_loss: Share = 0.2  # of any type's nodes, edges or ids
    change_sources: Annotated[int, Range(2)] | None = None  # null: as many as a change needs
    audit: bool = True
    audit_sources: Annotated[int, Range(2)] = 1024
    tolerance: Share = 0.05  # the top-5% accuracy that a model may lose before it has drifted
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
    start_from: str | None = None  # a model to continue training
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
        """Every option, with absolute paths, so that the job can be rerun from any folder."""
        values = json.loads(json.dumps(asdict(self)))  # lists for tuples, and no YAML aliases
        paths = {
            name: _each(values[name], lambda path: Location.of(path).absolute) for name in PATHS
        }
        first = paths | {"target": list(as_tuple(self.target))}
        return yaml.safe_dump(first | values | first, sort_keys=False, allow_unicode=True)


def differences(given: Any, usual: Any) -> Any:
    """The inverse of `merged`: the least change that turns `usual` into `given`."""
    if not (isinstance(given, dict) and isinstance(usual, dict)):
        return given
    changed = [name for name in given if given[name] != usual.get(name)]
    return {name: differences(given[name], usual.get(name)) for name in changed}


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
    return Job().updated(merged(preset, given))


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
