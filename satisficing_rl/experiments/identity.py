"""What a condition's runs depend on besides its settings: code, values, files and packages.

References are followed from the settings through the objects as they are in memory. So a notebook
is as good as a script, and code that nothing leads to, such as plotting, does not count.
"""

import dis
import gc
import hashlib
import inspect
import io
import os
import re
import sys
import sysconfig
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from importlib.util import find_spec, source_from_cache
from pathlib import Path
from platform import python_version
from types import CodeType, FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np
import pettingzoo

from satisficing_rl import __version__, global_random
from satisficing_rl.engine.cache import SOURCE_DIGEST
from satisficing_rl.experiments import registry
from satisficing_rl.experiments.spec import Settings

_ALWAYS_USED = ("python", "numpy", "numba", "gymnasium")
_DEEP = ("stable-baselines3", "torch")
_OURS = f"{Path(__file__).parents[1]}{os.sep}"
_SYSTEM = (_OURS, sysconfig.get_path("stdlib") + os.sep, "<frozen ", "/proc/", "/sys/", "/dev/")
_PLAIN = (type(None), bool, int, float, complex, str)
_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")
# Comments, and what is kept in a class or a module only for Python's or Pydantic's own use.
_BOOKKEEPING = re.compile(
    r"_abc_impl|__(annotat\w+|builtins|cached|doc|firstlineno|loader|module|slotnames|spec"
    r"|warningregistry|pydantic_(core_schema|serializer|validator))__"
)
_watchers: list[dict[str, bool]] = []
_sources: dict[int, tuple[Any, bytes]] = {}
"""For each import or reload of a user's module, its file as it was first seen."""


@cache
def versions() -> dict[str, str]:
    found = {"satisficing-rl": __version__, "python": python_version()}
    for package in (*_ALWAYS_USED[1:], "pettingzoo", *_DEEP):
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


class Reach:
    """All that one condition's settings lead to.

    Attributes:
        digests: A hash for each package, and for each name that leads to a part of the program.
        files: Those that some string names. Compiled libraries read files without Python's `open`.
    """

    def __init__(self, settings: Settings, may_import: bool) -> None:
        self._runs, self._may_import = settings.runs, may_import
        self._hashes: dict[str, Any] = defaultdict(hashlib.sha256)
        self._seen: dict[int, tuple[str, Any]] = {}  # It keeps each object, so no id is reused.
        self._counts: Counter[str] = Counter()
        self._waiting: deque[tuple[str, Any]] = deque()
        self._words: set[str] = set()
        self._counts_of_runs: dict[str, int] = {}
        with global_random.seeded(0):  # As every run seeds these, their state does not count.
            for key, setting in settings.as_table().items():
                # Plain ones are in the fingerprint, to which 1 and 1.0 are the same.
                for leaf in _leaves(setting):
                    if type(token := self._token(leaf, key)) not in _PLAIN:
                        self._hashes[key].update(ascii(token).encode())
            self._follow()
        used = [*_ALWAYS_USED, *_DEEP * any(word.startswith("sb3-") for word in self._words)]
        self.digests = {name: versions().get(name, "") for name in used}
        self.digests["satisficing-rl"] = SOURCE_DIGEST.hex()[:16]
        self.digests |= {label: each.hexdigest()[:16] for label, each in self._hashes.items()}
        self.files = {os.path.normpath(word) for word in self._words if _is_data_file(word)}

    def _follow(self) -> None:
        """Hash each object once, breadth first, since a graph may be too deep for recursion."""
        while True:
            while self._waiting:
                label, value = self._waiting.popleft()
                self._add(label, *self._parts(value))
            for label, value in [*self._named()]:
                if label not in self._hashes:
                    self._add(label, value)
            if not self._waiting:
                return

    def _add(self, label: str, *parts: Any) -> None:
        self._hashes[label].update(ascii(self._token(parts, label)).encode())

    def _token(self, value: Any, label: str) -> Any:
        """A plain value itself, or else a serial number, which stands for it until its turn."""
        if type(value) in _PLAIN:
            self._words.update([value] * (type(value) is str))
            return value
        if type(value) is bytes:
            return hashlib.sha256(value).digest()
        if type(value) is tuple:
            return [self._token(each, label) for each in value]
        if isinstance(value, set | frozenset):
            ordered = sorted(value, key=lambda each: re.sub(r" at 0x\w+", "", repr(each)))
            return {"set": self._token(tuple(ordered), label)}
        if id(value) not in self._seen:
            if isinstance(value, type | FunctionType):
                label = _label(value.__module__, value.__qualname__)
            self._counts[label] += 1
            self._seen[id(value)] = f"{label} {self._counts[label]}", value
            self._waiting.append((label, value))
        return {"object": self._seen[id(value)][0]}

    def _parts(self, value: Any) -> Iterable[Any]:
        kind = type(value)
        if kind is list:
            return "list", *value
        if kind is dict:
            return "dict", *self._items(value)
        if isinstance(value, ModuleType):
            return (
                self._items(vars(value))
                if _is_users(value)
                else [value.__name__, _package(value.__name__)]
            )
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, np.ndarray) and kind.__module__ == "numpy" and value.dtype != object:
            return str(value.dtype), value.shape, value.tobytes()
        if isinstance(value, os.PathLike):
            return "path", os.fspath(value)
        if isinstance(value, io.IOBase) or value is os.environ:
            return [getattr(value, "name", None)] * (getattr(value, "mode", "") in ("r", "rb"))
        if isinstance(value, gym.Space):  # Every run seeds it.
            return kind, *(vars(value) | {"_np_random": None}).items()
        if hasattr(kind, "detach") and hasattr(kind, "tolist"):  # A tensor's pickle has addresses.
            return kind, value.detach().cpu().double().numpy()
        if not _is_users(kind) and "__wrapped__" in getattr(value, "__dict__", ()):
            return kind, value.__wrapped__  # A cached or compiled function
        try:
            recipe = value.__reduce_ex__(4)
        except Exception:  # Such as a property, a generator or a lock
            return kind, *gc.get_referents(value)
        if isinstance(recipe, str):
            return kind, recipe
        entries = (tuple(each or ()) for each in recipe[3:5])
        return kind, *recipe[:3], *entries, getattr(value, "__dict__", None)

    def _items(self, table: Any) -> Iterator[tuple[Any, Any]]:
        for key, value in list(table.items()):
            name = key if isinstance(key, str) else ""
            if "runs" in name.lower() and type(value) is int and value == self._runs:
                self._counts_of_runs[name] = value  # It counts only if some code mentions it.
            elif not _BOOKKEEPING.fullmatch(name):
                yield key, value

    def _class(self, kind: type) -> Iterable[Any]:
        if _is_users(kind):
            return type(kind), kind.__bases__, *self._items(vars(kind))
        # A script may have set a constant of somebody else's environment, or replaced a method.
        home = vars(sys.modules[kind.__module__]) if issubclass(kind, gym.Env) else {}
        patches = [
            (name, value)
            for name, value in [*vars(kind).items(), *home.items()]
            if (isinstance(value, FunctionType) and _is_users(value))
            or (home and isinstance(value, int | float) and name[0] != "_")
        ]
        return _package(kind.__module__), kind.__bases__, *patches

    def _function(self, function: FunctionType) -> Iterator[Any]:
        module, cells = function.__globals__, {}
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # It has no value yet.
                cells[name] = cell.cell_contents
        if _is_users(function):
            self._note_source(sys.modules.get(module.get("__name__", "")))
            yield from self._code(function.__code__, module, cells)
        else:
            yield _package(module["__name__"])
            if module.get(function.__name__) is function:
                return
            yield from cells.items()  # It was made to order, as by a decorator.
        yield function.__defaults__, function.__kwdefaults__, vars(function)

    def _code(self, code: CodeType, module: dict[str, Any], cells: dict[str, Any]) -> Iterator[Any]:
        """Its instructions, which have no comments or line numbers, and the values they name."""
        yield code.co_argcount, code.co_varnames, code.co_exceptiontable
        steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            action = step.opname
            name = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
            if isinstance(name, CodeType):
                yield from self._code(name, module, cells)
                continue
            yield action, name
            if action == "IMPORT_NAME":
                yield _imported(name, module, steps[at - 1].argval, steps[at - 2].argval)
            elif re.fullmatch(r"LOAD_\w*(NAME|GLOBALS?|DEREF)", action):
                if name in (names := cells if "DEREF" in action else module):
                    path, value = _narrowed(name, names[name], steps[at + 1 : at + 9])
                    label = _label(module.get("__name__"), path)
                    self._add(label, value)
                    self._note_source(names[name])
                    yield label
                elif name in ("globals", "eval", "exec"):
                    yield module

    def _note_source(self, module: Any) -> None:
        """An edit that is not in memory yet counts too, since a worker would import it."""
        spec = module.__spec__ if isinstance(module, ModuleType) else None
        if spec and spec.origin and module.__name__ != "__main__" and _is_users(module):
            with suppress(OSError):
                source = Path(spec.origin).read_bytes()
                if source != _sources.setdefault(id(spec), (spec, source))[1]:
                    self._add(f"{spec.origin} (which is not reloaded)", source)

    def _named(self) -> Iterator[tuple[str, Any]]:
        """What the strings that were met may stand for."""
        words = self._words
        for word in sorted(words) if self._may_import else ():
            if found := re.fullmatch(r"([\w.]+):[\w/.-]+-v\d+", word):  # Gymnasium's "module:id"
                _imported(found[1], {}, (), 0)
        specs = pettingzoo.aec_registry | pettingzoo.parallel_registry | gym.registry
        for name, spec in specs.items():
            entry = spec.entry_point
            # An id may be put together, as in f"Maze{size}-v0".
            is_begun = any(name[:end] in words for end in range(2, len(name)))
            home = entry.partition(":")[0] if isinstance(entry, str) else entry
            if name in words or (is_begun and _is_users(home)):
                with suppress(ImportError, gym.error.Error):
                    yield f"the id {name}", (registry.env_class(spec), *registry.settings_of(spec))
        tables: dict[str, Any] = {
            "agent": registry.named_agents(),
            "exchange": registry.named_exchanges(),
            "environment variable": {name: it for name, it in os.environ.items() if name != "_"},
            "value": self._counts_of_runs,
            "module": sys.modules if words & {"import_module", "__import__"} else {},
        }
        for what, table in tables.items():
            yield from ((f"the {what} {name}", table[name]) for name in sorted(words & {*table}))


@contextmanager
def opened_files() -> Iterator[dict[str, bool]]:
    """Meanwhile, note each file that the user's code opens, and whether that is ever to write."""
    _start_watching()
    opened: dict[str, bool] = {}
    _watchers.append(opened)
    try:
        yield opened
    finally:
        _watchers[:] = [each for each in _watchers if each is not opened]


@cache
def _start_watching() -> None:
    def note(event: str, arguments: Any) -> None:
        if event != "open" or not _watchers or isinstance(arguments[0], int):
            return
        path, frame = os.path.normpath(os.fsdecode(arguments[0])), inspect.currentframe()
        while frame := frame and frame.f_back:
            place = frame.f_code.co_filename
            if place.startswith(_OURS) or frame.f_globals.get("__name__") == "linecache":
                return
            if not _is_installed(place):
                break
        with suppress(ValueError):
            path = source_from_cache(path)
        if frame and not (_is_installed(path) or "__pycache__" in path):
            for opened in _watchers:
                opened[path] = opened.get(path) or bool(arguments[2] & (os.O_WRONLY | os.O_CREAT))

    sys.addaudithook(note)


def _leaves(setting: Any) -> Iterator[Any]:
    if type(setting) in (dict, list):
        for each in setting.values() if type(setting) is dict else setting:
            yield from _leaves(each)
    else:
        yield setting


def _label(module: Any, name: str) -> str:
    return name if module in ("__main__", "__mp_main__") else f"{module}.{name}"


def _narrowed(path: str, value: Any, steps: list[dis.Instruction]) -> tuple[str, Any]:
    """Just the part that `args.slip` or `CONFIG["slip"]` reads, so that the rest may change."""
    with suppress(AttributeError, LookupError, ImportError, TypeError):
        while True:
            action, key = steps[0].opname, steps[0].argval
            is_indexed = steps[1].opname == "BINARY_SUBSCR" or steps[1].argrepr == "[]"
            if action in ("LOAD_ATTR", "LOAD_METHOD"):
                is_module = isinstance(value, ModuleType)
                found = (getattr if is_module else inspect.getattr_static)(value, key)
                if hasattr(type(found), "__get__") and not is_module:
                    break  # A method or a property may read any part.
                path, value, steps = f"{path}.{key}", found, steps[1:]
            elif is_indexed and action in _CONSTANTS and type(value) in (dict, list):
                path, value, steps = f"{path}[{key!r}]", value[key], steps[2:]
            else:
                break
    return path, value


def _imported(name: str, module: dict[str, Any], wanted: Any, level: int) -> Any:
    """The user's module that an import would give. Of an installed one, only its description."""
    with suppress(Exception):
        if level or _is_users(name):
            return __import__(name, module, None, wanted, level)
    return _package(name)


def _is_users(code: Any) -> bool:
    """Whether a function, a class or a module, or a module's name, is of no installed package."""
    if isinstance(code, FunctionType):
        return not _is_installed(str(code.__globals__.get("__file__")))
    name = str(getattr(code, "__name__" if isinstance(code, ModuleType) else "__module__", code))
    file = getattr(sys.modules.get(name), "__file__", None)
    places = [Path(file)] if file else _places(name.partition(".")[0])
    return not places or not all(_is_installed(str(each)) for each in places)


def _places(package: str) -> list[Path]:
    """Where a top-level module lies, without importing it."""
    with suppress(ImportError, ValueError):
        if spec := find_spec(package):
            return list(map(Path, spec.submodule_search_locations or [str(spec.origin)]))
    return []


def _is_installed(path: str) -> bool:
    is_package = "site-packages" in path or "dist-packages" in path
    return is_package or path.startswith(_SYSTEM) or path in ("built-in", "frozen")


def _package(module: str) -> str:
    """A hash of an installed package's source, which changes even if its version does not."""
    return _source_digest(module.partition(".")[0])


@cache
def _source_digest(package: str) -> str:
    if package in sys.stdlib_module_names or package.replace("_", "-") in versions():
        return versions().get(package.replace("_", "-"), "")
    paths = (path for it in _places(package) for path in sorted(it.rglob("*.py")) or [it])
    return hashlib.sha256(
        b"".join(each.read_bytes() for each in paths if each.is_file())
    ).hexdigest()


def _is_data_file(word: str) -> bool:
    is_file = os.path.isfile(word)  # noqa: PTH113, as a Path would refuse a long string.
    return is_file and not (word.endswith(".py") or _is_installed(word))
