import hashlib
import re

import pytest

from musigain import InputError
from musigain.config.settings import Settings
from musigain_jobs.job import Job, resolve


@pytest.mark.parametrize(
    ("assignments", "digest"),
    [
        ("", "358d49e09766"),
        ("preset=paper encoder=gin", "3b2b4d963f80"),
        ("task=graph-regression", "a508bf9c2717"),
        (
            "labels.sources=12 labels.weights.spectrum=2 features.groups=paper network.head=[4] "
            "network.residual=no training.margin=1",
            "53ac83fc1d50",
        ),
    ],
)
def test_settings_have_the_repr_that_keys_finished_runs(assignments, digest):
    """The digests are those of release 0.2.0. With others, its runs would seem out of date."""
    settings = resolve(None, {}, assignments.split()).part(Settings)
    assert hashlib.sha256(repr(settings).encode()).hexdigest()[:12] == digest


@pytest.mark.parametrize(
    ("section", "option", "value", "message"),
    [
        ("training", "epochs", "2.5", "training.epochs must be a whole number, not '2.5'."),
        ("training", "margin", "nan", "training.margin must be at least 0, not nan."),
        ("network", "head", [8, 0], "network.head[1] must be at least 1, not 0."),
        ("network", "heads", 7, "network: width (32) must be a multiple of heads (7)."),
        ("labels", "metric", "spectra", "There is no labels.metric 'spectra'. Did you mean"),
        ("table", "links", [["song"]], "table.links[0] must have 2 items, not 1."),
        ("nightly", "kep", 3, "There is no option 'nightly.kep'. Did you mean 'nightly.keep'?"),
    ],
)
def test_a_file_an_assignment_and_python_get_one_message(tmp_path, section, option, value, message):
    (tmp_path / "job.yaml").write_text(f"{section}:\n  {option}: {value}\n")
    for call in (
        lambda: resolve(str(tmp_path / "job.yaml"), {}, []),
        lambda: resolve(None, {}, [f"{section}.{option}={value}"]),
        lambda: Job().updated({section: {option: value}}),
    ):
        with pytest.raises(InputError, match=f"^{re.escape(message)}"):
            call()
