"""A store of nights: unchanging dated folders, and `latest.json`, which names the one to read."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from musigain.errors import DiskFullError, InputError, unknown
from musigain.storage.location import Location
from musigain.storage.transaction import complete_transaction
from musigain_jobs.results.claim import claim
from musigain_jobs.results.folder import FORMAT_VERSION, RANKING_FILES, ResultFolder

log = logging.getLogger(__name__)

NIGHT_FILES = (*RANKING_FILES, "scores.csv", "changes.parquet", "summary.txt")
NIGHT = re.compile(r"\d{4}-\d\d-\d\d(\.\d+)?")  # a day's second night ends in .2


def _day_and_turn(name: str) -> tuple[str, int]:
    day, _, turn = name.partition(".")
    return day, int(turn or 1)


@dataclass(frozen=True)
class Store:
    root: Location

    @property
    def work(self) -> Location:
        return self.root / "work"

    def night(self, name: str) -> ResultFolder:
        return ResultFolder(self.root / name, NIGHT_FILES)

    def latest(self) -> dict[str, Any] | None:
        file = self.root / "latest.json"
        if not file.exists():
            return None
        try:
            latest = file.read_json()
            if NIGHT.fullmatch(latest["path"]) and latest["format_version"] <= FORMAT_VERSION:
                return latest
        except (ValueError, KeyError, TypeError):
            pass
        raise InputError(
            f"{file} is damaged, or from a newer MUSIGAIN. `musigain rollback --to NIGHT` writes it anew."
        )

    def published(self) -> Location:
        """The published night's folder. Any other folder, such as a run, is returned as it is."""
        complete_transaction(self.root)
        return self.root / latest["path"] if (latest := self.latest()) else self.root

    def _dated(self) -> list[str]:
        return sorted(
            (f.name for f in self.root.children() if NIGHT.fullmatch(f.name)), key=_day_and_turn
        )

    def manifests(self) -> dict[str, dict[str, Any]]:
        """The finished nights' manifests, oldest first. Other dated folders are ignored."""
        found = {}
        for name in self._dated():
            with suppress(FileNotFoundError, NotADirectoryError, ValueError, TypeError):
                if "drifted" in (manifest := self.night(name).manifest.read_json()):
                    found[name] = manifest
        return found

    def lineage(self) -> list[str]:
        """The published night, the one that it followed, and so on. Rolled-back ones are not in it."""
        manifests, name, names = self.manifests(), (self.latest() or {}).get("path"), list[str]()
        while name in manifests and name not in names:
            names.append(name)
            name = manifests[name]["previous"]
        return names

    def begin(self) -> ResultFolder:
        """A new night's folder. What an interrupted night left behind is removed."""
        left = self._unfinished()
        if NIGHT.fullmatch(left) and left != (self.latest() or {}).get("path"):
            self._delete(left)
        today = date.today().isoformat()
        turns = [turn for day, turn in map(_day_and_turn, self._dated()) if day == today]
        name = f"{today}.{max(turns) + 1}" if turns else today
        (self.work / "publishing").write(name.encode())
        return self.night(name)

    def _unfinished(self) -> str:
        marker = self.work / "publishing"
        return marker.read().decode() if marker.exists() else ""

    def publish(self, name: str, **more: Any) -> None:
        manifest = self.night(name).manifest.read_json()
        facts = {"format_version": FORMAT_VERSION, "path": name, "date": _day_and_turn(name)[0]}
        (self.root / "latest.json").write_json(facts | {"model": manifest["model"]} | more)
        if self._unfinished() == name:
            (self.work / "publishing").delete()

    def write_status(self, status: str, exit_status: int | None, message: str) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        facts = {"status": status, "exit_status": exit_status, "time": now, "message": message}
        file, content = self.root / "status.json", {"format_version": FORMAT_VERSION} | facts
        try:
            file.write_json(content)
        except DiskFullError:
            file.delete()  # the old status must not stand, and its space may hold the new one
            file.write_json(content)

    def prune(self, keep: int) -> None:
        """Rolled-back nights go first, and then the oldest."""
        for name in list(dict.fromkeys([*self.lineage(), *reversed(self.manifests())]))[keep:]:
            self._delete(name)
            log.info("Pruned %s.", self.root / name)

    def _delete(self, name: str) -> None:
        self.night(name).manifest.delete()  # first, so that half a night never counts as one
        (self.root / name).delete()


def new_or_old_store(root: Location) -> Store:
    if (root / "manifest.json").exists():
        raise InputError(
            f"{root} holds a run or a single night. Give the store a folder of its own, with --out."
        )
    return Store(root)


def open_store(root: Location) -> Store:
    if not Store(root).manifests():
        raise InputError(f"{root} holds no nights. `musigain rescore --out STORE` writes them.")
    return Store(root)


def prune_job(root: Location, keep: int) -> None:
    store = open_store(root)
    with claim(store.work):
        store.prune(keep)


def rollback_job(root: Location, to: str | None) -> None:
    store = open_store(root)
    with claim(store.work):
        manifests = store.manifests()
        nights = list(manifests)
        if to is None and not (to := next(iter(store.lineage()[1:]), None)):
            raise InputError(
                f"The night before the published one is not in {root}. Choose one with --to: "
                f"{', '.join(nights[-30:])}."
            )
        if to not in nights:
            raise unknown("night", to, nights[::-1])
        store.night(to).check()
        # Their keys are recorded, so that a retry cannot publish a rolled-back night again.
        store.publish(
            to, rolled_back=[manifests[name]["key"] for name in nights[nights.index(to) + 1 :]]
        )
        store.write_status("rolled back", 0, f"{to} is published again.")
    log.info("%s now names %s.", root / "latest.json", to)
