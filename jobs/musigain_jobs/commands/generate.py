"""`musigain generate`."""

import logging

from musigain.errors import InputError
from musigain.generation.catalogue import generate
from musigain.readers.content import split_name
from musigain.readers.files import READERS
from musigain.storage.location import Location
from musigain.storage.transaction import complete_transaction, transaction
from musigain_jobs.results.folder import taken

log = logging.getLogger(__name__)


def generate_job(name: str, out: Location, scale: float, seed: int, overwrite: bool) -> None:
    if out.exists() and not out.is_folder():
        raise InputError(f"--out must be a folder, but {out} is a file.")
    tables = dict(zip(("edges", "nodes"), generate(name, scale, seed), strict=True))
    complete_transaction(out)
    present = [
        f for f in out.children() if split_name(f)[0] in tables and split_name(f)[1] in READERS
    ]
    for file in present:
        stem, suffix = split_name(file)
        if not overwrite and not (
            suffix == ".parquet" and file.read_parquet().equals(tables[stem])
        ):
            raise taken(out, f"another catalogue's {file.name}")
    names = {stem: f"{stem}.parquet" for stem in tables}
    replaced = [file.name for file in present if file.name not in names.values()]
    # A folder is a catalogue once it has edges.
    with transaction(out, last=names["edges"], delete=replaced) as draft:
        for stem, table in tables.items():
            (draft / names[stem]).write_parquet(table)
    log.info(
        "Wrote %s: %s generated nodes, %s edges.",
        out,
        f"{len(tables['nodes']):,}",
        f"{len(tables['edges']):,}",
    )
