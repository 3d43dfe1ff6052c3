"""Name files without their folders, which tell of the user, their clients and their machine."""

# On a text that is no path, pathlib raises errors where os.path just says no.
# ruff: noqa: PTH110, PTH111, PTH112

import os
import re
from collections.abc import Callable, Iterable
from typing import Any

_SEPARATOR = re.compile(r"[\\/]+")
# Where an absolute path begins.
_ROOT = re.compile(
    r"""
    (?<![\w/\\.~)\]}*%<-])        # not within a word, a fraction or a web address
    (?: /(?!/) | ~[\w.-]*/        # /home, ~/data, ~ann/data
      | [A-Za-z]:[\\/]+ | \\\\+   # a drive or a server on Windows
    )
    | (?<=://)/+                  # file:///home
    """,
    re.VERBOSE,
)
# A plugin or the value of an option, unless it begins as an absolute path does.
_RELATIVE_VALUE = re.compile(r"""(?:^|(?<=[=(,'"]))[^=(),\[\]'"/\\~][^=(),\[\]'"]*""")
# The rest of a path, up to a space or a sign that is more likely the sentence's.
_PLAIN_NAMES = re.compile(r"""[^\s'"`,;:()\[\]{}<>|=]*""")
_EXTENSION = re.compile(r"\.[A-Za-z]\w*$")
_LONGEST_NAME = 255  # that common file systems allow


def without_folders(text: str) -> str:
    """`text`, with each absolute path in it cut down to its last name.

    >>> without_folders("No such file: '/home/ann/client a/weights.npy' (1/3 done)")
    "No such file: 'weights.npy' (1/3 done)"
    """
    return _with_paths_replaced(text, last_name)


def last_name(path: str) -> str:
    """The last name in a path of any system. The home folder's is the user's name, so it is `~`."""
    if os.path.normpath(path) == os.path.expanduser("~"):
        return "~"
    return _SEPARATOR.split(path.rstrip("\\/"))[-1]


def with_texts_changed(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a JSON value, with `change` applied to each text in it but the keys."""
    if isinstance(value, dict):
        return {name: with_texts_changed(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [with_texts_changed(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


class FileNames:
    """Short names for the files that options name, such as `w.npy` in `mine[weights=/a/w.npy]`.

    Files of one name are told apart as `w.npy` and `w.npy#2`, in the order in which they come.
    """

    def __init__(self, texts: Iterable[str] = ()) -> None:
        """`texts` name plugins with their options, as they are typed or as labels."""
        texts = list(texts)
        # A file that was typed without a folder keeps its name.
        taken = {value.strip() for text in texts for value in _RELATIVE_VALUE.findall(text)}
        self._names: dict[str, str] = {}
        paths = [path for text in texts for path in paths_in_options(text)]
        for path in dict.fromkeys(paths):
            name = _unused_name(last_name(path), taken)
            self._names[path] = name
            taken.add(name)

    def shorten(self, text: str) -> str:
        """`text`, with the short name in place of each path."""
        return _with_options_replaced(text, lambda path: self._names.get(path, last_name(path)))


def _unused_name(name: str, taken: set[str]) -> str:
    """The first of `name`, `name#2`, `name#3` and so on that is not taken."""
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{name}#{number}"
    return candidate


def paths_in_options(text: str) -> list[str]:
    """The paths with a folder in a text such as `mine[weights=/a/w.npy]`."""
    found = []

    def note(path: str) -> str:
        found.append(path)
        return ""

    _with_options_replaced(text, note)
    return found


def _with_options_replaced(text: str, replacement: Callable[[str], str]) -> str:
    """`text`, with the `replacement` of each absolute path, and of each value that is a path.

    A relative path looks like `1/3` or `owner/model`, so it counts only where it exists.
    """

    def replace_if_path(value: re.Match[str]) -> str:
        path = value[0].strip()
        is_path = _SEPARATOR.search(path) and os.path.exists(path)
        return replacement(path) if is_path else value[0]

    return _RELATIVE_VALUE.sub(replace_if_path, _with_paths_replaced(text, replacement))


def _with_paths_replaced(text: str, replacement: Callable[[str], str]) -> str:
    """`text`, with the `replacement` of each absolute path in it."""
    parts = []
    position = 0
    while root := _ROOT.search(text, position):
        end = _end_of_path(text, root)
        path = text[root.start() : end]
        parts.append(text[position : root.start()])
        parts.append(replacement(path) if _is_path(path) else path)
        position = end
    return "".join([*parts, text[position:]])


def _end_of_path(text: str, root: re.Match[str]) -> int:
    """Where in `text` the path ends that begins at `root`.

    A name may hold spaces and signs. Quotes show that it does, or else the disk.
    """
    start = root.start()
    quote = text[start - 1 : start]
    closing = text.find(quote, start) if quote in ("'", '"') else -1
    if closing > 0:
        quoted = text[start:closing]
        if not _ROOT.search(quoted, root.end() - start):  # and not a list of several
            return closing

    end_of_folders = root.end()  # as far as they exist
    for separator in _SEPARATOR.finditer(text, root.end()):
        if separator.start() - end_of_folders > _LONGEST_NAME:
            break
        if os.path.isdir(os.path.expanduser(text[start : separator.start()])):
            end_of_folders = separator.end()
    rest = _PLAIN_NAMES.match(text, end_of_folders)
    assert rest  # it matches an empty text too
    return end_of_folders + len(rest[0].rstrip("."))


def _is_path(candidate: str) -> bool:
    """Whether a text that begins as an absolute path does is one.

    A label such as `/api/users` is none: it names no file, and nothing on this machine.
    """
    names = [name for name in _SEPARATOR.split(candidate) if name]
    if len(names) < 2:
        return False
    if candidate.startswith("~"):  # or else it means "about", as in ~1/3
        return os.path.expanduser(candidate) != candidate
    if not candidate.startswith("/"):  # a path on Windows
        return True
    return bool(_EXTENSION.search(candidate)) or os.path.isdir(f"/{names[0]}")
