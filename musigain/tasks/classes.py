"""What classifying nodes and classifying edges share."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import softmax
from sklearn.metrics import f1_score
from torch import Tensor
from torch.nn.functional import cross_entropy

from musigain.errors import InputError
from musigain.graph import Types
from musigain.readers.numbering import sorted_distinct
from musigain.readers.sheet import Sheet
from musigain.tasks.supervised import Supervised
from musigain_labels.execution.jit import Array

log = logging.getLogger(__name__)

MOST_CLASSES = 10_000
MISSING = {"NA", "N/A", "nan", "NaN", "null", "NULL", "None", "-1"}


@dataclass
class Classification(Supervised):
    classes: tuple[str, ...]  # `label` is an index into these, or −1
    weights: Array  # of each class in the loss

    def criterion(self, output: Tensor, label: Tensor) -> Tensor:
        return cross_entropy(output, label.long(), output.new_tensor(self.weights))

    def metrics(self, output: Array, label: Array) -> dict[str, float]:
        chosen = output.argmax(1)
        macro_f1 = f1_score(label, chosen, average="macro", zero_division=0)
        return {"accuracy": float(np.mean(chosen == label)), "macro_f1": float(macro_f1)}

    def columns(self, output: Array) -> dict[str, Any]:
        names, chosen = pa.array(self.classes), output.argmax(1)
        # The loss's class weights inflate the odds of rare classes, so divide them out.
        probabilities = softmax(output - np.log(self.weights), axis=1)
        return {
            "prediction": names.take(chosen),
            "probability": probabilities[np.arange(len(chosen)), chosen],
            "label": names.take(pa.array(self.label, mask=self.label < 0)),
        }


def read_classes(labels: Sheet, *headers: str) -> Types:
    """Each row's class, from the first of these columns, or −1 where it is blank."""
    names, codes = sorted_distinct(labels.text(labels.find(*headers) or headers[0]))
    for name in MISSING.intersection(names.to_pylist()):
        log.warning(
            "%s has the class %r. To give no label, leave the cell blank.", labels.source, name
        )
    return checked_classes(Types(tuple(names.to_pylist()), codes), labels.source)


def checked_classes(classes: Types, source: str) -> Types:
    if not 2 <= len(classes.names) <= MOST_CLASSES:
        raise InputError(
            f"Classification needs 2 to {MOST_CLASSES:,} classes, but found {len(classes.names):,} "
            f"in {source}."
        )
    return classes
