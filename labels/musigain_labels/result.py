"""What every metric returns."""

from dataclasses import dataclass, field

from musigain_labels.execution.jit import Array


@dataclass(frozen=True)
class Labels:
    label: Array  # larger means that removing the node hurts more
    stderr: Array  # 0 where exact, NaN where the error is not known
    summary: str  # how they were obtained, in a sentence
    details: dict[str, Array] = field(default_factory=dict)  # more columns, by node
