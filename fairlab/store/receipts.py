"""Lets a command replace the files that it wrote earlier, and none that a user wrote or changed."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from fairlab.errors import InputError
from fairlab.store.digests import digest


@dataclass(frozen=True)
class Receipt:
    """A hidden list in `folder`, with a line for each version of each file that `command` wrote.

    A line is never removed, and is written before its file. So even an interrupted command leaves
    no file that it would later take for a user's.
    """

    folder: Path
    command: str

    def check(self, names: Iterable[str]) -> None:
        """Refuse if writing these files would lose something."""
        lines = self._lines()
        present = (name for name in names if (self.folder / name).exists())
        if theirs := sorted(name for name in present if not self._is_ours(name, lines)):
            raise InputError(
                f"What fairlab.{self.command} didn't write, or somebody has changed since, won't "
                f"be replaced. Move {', '.join(theirs)} out of {self.folder}, or run "
                f"fairlab.{self.command} with another --out."
            )

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield an empty folder, whose files then take the place of all earlier ones."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=self.folder) as scratch:
            yield (draft := Path(scratch))
            new = {p.relative_to(draft).as_posix(): p for p in draft.rglob("*") if p.is_file()}
            self.check(new)
            known = self._lines()
            with self._path.open("a", encoding="utf-8") as file:
                file.writelines({f"{digest(path)} {name}\n" for name, path in new.items()} - known)
            for name, path in new.items():
                (self.folder / name).parent.mkdir(exist_ok=True)
                path.replace(self.folder / name)
        # Delete what an earlier command wrote and this one didn't.
        for name in {line.strip().partition(" ")[2] for line in known} - new.keys():
            inside = (self.folder / name).resolve().is_relative_to(self.folder.resolve())
            if inside and self._is_ours(name, known):
                (self.folder / name).unlink(missing_ok=True)

    @property
    def _path(self) -> Path:
        return self.folder / f".fairlab-{self.command}"

    def _lines(self) -> set[str]:
        text = self._path.read_text("utf-8", "replace") if self._path.exists() else ""
        return set(text.splitlines(keepends=True))

    def _is_ours(self, name: str, lines: set[str]) -> bool:
        return (self.folder / name).is_file() and f"{digest(self.folder / name)} {name}\n" in lines
