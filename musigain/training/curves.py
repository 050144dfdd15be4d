"""Training curves for TensorBoard."""

import tempfile
from dataclasses import asdict
from pathlib import Path

from tensorboardX import SummaryWriter

from musigain.storage.location import Location
from musigain.training.checkpoint import Epoch


def write_epoch(folder: Location, number: int, epoch: Epoch) -> None:
    """Each epoch has its own file, since an object store cannot append. A rerun replaces it."""
    with tempfile.TemporaryDirectory() as scratch:
        with SummaryWriter(scratch) as writer:
            for name, value in asdict(epoch).items():
                if value is not None:
                    writer.add_scalar(name, value, number)
        (events,) = Path(scratch).iterdir()
        (folder / f"events.out.tfevents.{number:06}").write(events.read_bytes())
