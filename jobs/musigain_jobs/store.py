"""A store of nights: unchanging dated folders, and `latest.json`, which names the one to read."""

import logging
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from musigain.errors import InputError, unknown
from musigain.storage import Location
from musigain_jobs.claim import claim
from musigain_jobs.outputs import FORMAT_VERSION, RANKING_FILES, ResultFolder

log = logging.getLogger(__name__)

NIGHT_FILES = (*RANKING_FILES, "scores.csv", "changes.parquet", "summary.txt")
NIGHT = re.compile(r"\d{4}-\d\d-\d\d(\.\d+)?")  # a day's second night ends in .2


def _in_time(name: str) -> tuple[str, int]:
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
        """The night to read. A folder that is no store, such as a run, stands for itself."""
        return self.root / latest["path"] if (latest := self.latest()) else self.root

    def _dated(self) -> list[str]:
        return sorted(
            (f.name for f in self.root.children() if NIGHT.fullmatch(f.name)), key=_in_time
        )

    def nights(self) -> list[str]:
        """The finished ones, oldest first."""
        return [name for name in self._dated() if self.night(name).manifest.exists()]

    def begin(self) -> ResultFolder:
        """A new night's folder. What an interrupted night left behind is removed."""
        marker = self.work / "publishing"
        left = marker.read().decode() if marker.exists() else ""
        if NIGHT.fullmatch(left) and left != (self.latest() or {}).get("path"):
            self._delete(left)
        today = date.today().isoformat()
        turns = [turn for day, turn in map(_in_time, self._dated()) if day == today]
        name = f"{today}.{max(turns) + 1}" if turns else today
        marker.write(name.encode())
        return self.night(name)

    def publish(self, name: str, **more: Any) -> None:
        manifest = self.night(name).manifest.read_json()
        facts = {"format_version": FORMAT_VERSION, "path": name, "date": _in_time(name)[0]}
        (self.root / "latest.json").write_json(facts | {"model": manifest["model"]} | more)
        (self.work / "publishing").delete()

    def write_status(self, status: str, exit_status: int | None, message: str) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        facts = {"status": status, "exit_status": exit_status, "time": now, "message": message}
        (self.root / "status.json").write_json({"format_version": FORMAT_VERSION} | facts)

    def prune(self, keep: int) -> None:
        """The published night always stays."""
        for name in self.nights()[:-keep]:
            if name != (self.latest() or {}).get("path"):
                self._delete(name)
                log.info("Pruned %s.", self.root / name)

    def _delete(self, name: str) -> None:
        self.night(name).manifest.delete()  # first, so that half a night never counts as one
        (self.root / name).delete()


def open_store(root: Location) -> Store:
    if not Store(root).nights():
        raise InputError(f"{root} holds no nights. `musigain rescore --out STORE` writes them.")
    return Store(root)


def prune_job(root: Location, keep: int) -> None:
    store = open_store(root)
    with claim(store.work):
        store.prune(keep)


def rollback_job(root: Location, to: str | None) -> None:
    store = open_store(root)
    with claim(store.work):
        nights = store.nights()
        if to is None:
            current = (store.latest() or {}).get("path", nights[-1])
            to = (
                store.night(current).manifest.read_json()["previous"] if current in nights else None
            )
            if to not in nights:
                raise InputError(
                    f"The night before {current} is not in {root}. Choose one with --to: "
                    f"{', '.join(nights[-30:])}."
                )
        if to not in nights:
            raise unknown("night", to, nights[::-1])
        store.night(to).check()
        # Tonight's retry must not bring back what was taken away on purpose.
        later = (
            store.night(name).manifest.read_json()["key"] for name in nights[nights.index(to) + 1 :]
        )
        store.publish(to, rolled_back=list(later))
        store.write_status("rolled back", 0, f"{to} is published again.")
    log.info("%s now names %s.", root / "latest.json", to)
