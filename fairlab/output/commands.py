"""What the commands share: output streams that never fail, and quoting for suggested commands."""

import errno
import io
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO


@contextmanager
def tolerant_streams() -> Iterator[None]:
    """Decorates a command's `main`, so that it finishes its work whatever it prints to.

    Output for a pipe that was closed, as by `| head`, is dropped. A character that the locale
    lacks is printed as an escape.
    """
    _restart_if_ascii()
    out, err = (stream and _Tolerant(stream) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield
        finally:
            for stream in filter(None, (out, err)):
                stream.flush()


def shell_word(text: object) -> str:
    """Text, such as a path, as one word of a command for this system's shell."""
    return subprocess.list2cmdline([str(text)]) if os.name == "nt" else shlex.quote(str(text))


def setting(key: str, text: object) -> str:
    """`key=text` for `fairlab.train`, quoted for Hydra and for the shell."""
    return shell_word(override(key, text))


def override(key: str, text: object) -> str:
    """`key=text`, such that Hydra reads the text unchanged."""
    value = str(text)
    if re.fullmatch(r"(?i)(?!(null|true|false|inf|nan)$|\.\d)[a-z./][\w./-]*", value, re.ASCII):
        return f"{key}={value}"
    # Escape what would start an interpolation or end the quotes, and the backslashes before it.
    value = re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    value = re.sub(r'(\\*)("|\Z)', lambda end: end[1] * 2 + (end[2] and '\\"'), value)
    return f'{key}="{value}"'


def with_spellings(message: str, spellings: Mapping[str, str]) -> str:
    """A message, and then how this command spells the options that it names in backticks."""
    named = [spelling for name, spelling in spellings.items() if f"`{name}`" in message]
    if not named:
        return message
    stop = "" if named[-1].endswith(".") else "."
    return f"{message} (On this command line: {', '.join(named)}{stop})"


def dataset_spellings(options: Iterable[str]) -> dict[str, str]:
    """How `fairlab.train` spells a dataset's options."""
    return {name: f"dataset.{name}=..." for name in options}


class _Tolerant:
    """A text stream that drops its output once the reader has gone."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows reports the second
                raise
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())


def _restart_if_ascii() -> None:
    """Start the command again in UTF-8 mode, as Python itself does for the C locale by default.

    Otherwise Arrow and TensorBoard can't open a path with an accent, nor an argument name a column.
    """
    command = getattr(getattr(sys.modules["__main__"], "__spec__", None), "name", "")
    is_ascii = sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1"
    if is_ascii and command.startswith("fairlab."):
        line = [sys.executable, *sys.orig_argv[1:]]
        os.execve(sys.executable, line, os.environ | {"PYTHONUTF8": "1"})
