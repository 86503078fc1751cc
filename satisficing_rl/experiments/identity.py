"""What a condition's runs depend on besides its settings: code, values, files and packages.

References are followed from the settings through the objects as they are in memory. So a notebook
is as good as a script, and code that nothing leads to, such as plotting, does not count.
"""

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
from contextlib import ExitStack, suppress
from functools import cache
from importlib import metadata
from importlib.util import find_spec, source_from_cache
from pathlib import Path
from platform import python_version
from types import FunctionType, ModuleType
from typing import Any

import gymnasium as gym

from satisficing_rl import __version__, global_random
from satisficing_rl.engine.cache import SOURCE_DIGEST
from satisficing_rl.exchanges import EXCHANGES
from satisficing_rl.experiments import bytecode, registry
from satisficing_rl.experiments.spec import Settings
from satisficing_rl.store.folder import Inputs

_ALWAYS_USED = ("python", "numpy", "numba", "gymnasium")
_DEEP = ("stable-baselines3", "torch")
_OURS = f"{Path(__file__).parents[1]}{os.sep}"
_SYSTEM = (_OURS, sysconfig.get_path("stdlib") + os.sep, "<frozen ", "/proc/", "/sys/", "/dev/")
_PLAIN = (type(None), bool, int, float, complex, str)
# Comments, and what is kept in a class or a module only for Python's or Pydantic's own use.
_BOOKKEEPING = re.compile(
    r"_abc_impl|__(annotat\w+|builtins|cached|doc|firstlineno|loader|module|slotnames|spec"
    r"|static_attributes|warningregistry|pydantic_(core_schema|serializer|validator))__"
)
_watchers: dict[ExitStack, dict[str, bool]] = {}
_left_behind: dict[tuple[Path, str], tuple[Any, Any]] = {}
"""By folder and condition, the program's hashes after this process last ran it, and before."""
_sources: dict[int, tuple[Any, bytes]] = {}
"""For each import or reload of a user's module, its file as it was first seen."""


@cache
def versions() -> dict[str, str]:
    found = {"satisficing-rl": __version__, "python": python_version()}
    for package in (*_ALWAYS_USED[1:], "pettingzoo", *_DEEP):
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def inputs(given: dict[str, Settings], file: Path | None, out: Path, stack: ExitStack) -> Inputs:
    """What an experiment depends on. Call it before any of its code runs, and end it by `stack`."""
    code, named, folder = dict[str, Any](), set[str](), out.resolve()

    @stack.callback
    def note_what_is_left() -> None:
        for name, before in code.items():
            _left_behind[folder, name] = Reach(given[name], file is None).digests, before

    for name, settings in given.items():
        reach = Reach(settings, may_import=file is None)
        # What the runs themselves changed, such as a counter or a cache, is no edit.
        after, before = _left_behind.get((folder, name), (None, {}))
        code[name] = before if reach.digests == after else reach.digests
        named |= {os.path.normpath(word) for word in reach.words if _is_data_file(word)}
    return Inputs(code, named, opened_files(stack))


class Reach:
    """All that one condition's settings lead to. Each object is hashed once, under a label.

    Attributes:
        digests: A hash for each package, and for each label, which is a name in the program.
        words: The strings and names that were met.
        assigned: The globals that the code itself assigns.
    """

    def __init__(self, settings: Settings, may_import: bool) -> None:
        self.words, self._owners, self.assigned = set[str](), set[Any](), set[str]()
        self._runs, self._counts_of_runs = settings.runs, dict[str, int]()
        self._hashes: dict[str, Any] = defaultdict(hashlib.sha256)
        self._seen: dict[int, tuple[str, Any]] = {}  # It keeps each object, so no id is reused.
        self._counts: Counter[str] = Counter()
        self._waiting: deque[tuple[str, Any]] = deque()  # A graph may be too deep for recursion.
        with global_random.seeded(0):  # As every run seeds these, their state does not count.
            for key, setting in settings.as_table().items():
                # Plain ones are in the fingerprint, to which 1 and 1.0 are the same.
                for leaf in _leaves(setting):
                    if type(self._token(leaf, key)) not in _PLAIN:
                        self._add(key, leaf)
            while self._waiting or self._follow_words(may_import):
                label, value = self._waiting.popleft()
                self._add(label, *self._parts(value))
        used = [*_ALWAYS_USED, *_DEEP * any(word.startswith("sb3-") for word in self.words)]
        self.digests = {name: versions().get(name, "") for name in used}
        self.digests["satisficing-rl"] = SOURCE_DIGEST.hex()[:16]
        self.digests |= {label: each.hexdigest()[:16] for label, each in self._hashes.items()}

    def places(self) -> Iterator[tuple[Any, str]]:
        """Each name that may be read, in a module or class that another process would import."""
        for owner in (it for it in self._owners if not re.search("_main__|<locals>", repr(it))):
            is_users = _is_users(owner)
            for name in self.words & {*vars(owner)}:
                if is_users or _may_be_a_patch(name, vars(owner)[name]):
                    yield owner, name

    def _add(self, label: str, *parts: Any) -> None:
        self._hashes[label].update(ascii(self._token(parts, label)).encode())

    def _token(self, value: Any, label: str) -> Any:
        """A plain value itself, or else a serial number, which stands for it until its turn."""
        if type(value) in _PLAIN:
            self.words.update([value] * (type(value) is str))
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
        """What an object consists of. For most, that is what `pickle` would keep."""
        if (kind := type(value)) is dict:
            return "dict", *self._items(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type | ModuleType):
            return self._namespace(value)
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

    def _namespace(self, owner: Any) -> Iterator[Any]:
        """All of the user's module or class. Of an installed one, what a script may have set."""
        is_class = isinstance(owner, type)
        yield type(owner), owner.__name__, is_class and owner.__bases__
        if _is_users(owner):
            self._owners.add(owner)
            yield from self._items(vars(owner))
            return
        yield _package(owner.__module__ if is_class else owner.__name__)
        is_env = is_class and issubclass(owner, gym.Env)
        for holder in [owner, sys.modules[owner.__module__]] if is_env else [owner] * is_class:
            for name, value in [*vars(holder).items()]:
                if _may_be_a_patch(name, value) and (is_env or callable(value)):
                    self._owners.add(holder)
                    yield name, value

    def _function(self, function: FunctionType) -> Iterator[Any]:
        names, cells, code = function.__globals__, {}, function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It has no value yet.
                cells[name] = cell.cell_contents
        if _is_users(function):
            self._note_source(module := sys.modules.get(names.get("__name__", "")))
            if module and "<" not in function.__qualname__:  # A lambda is sent with its globals.
                self._owners.add(module)
            yield from (self._step(step, names, cells) for step in bytecode.instructions(code))
        else:
            yield _package(names["__name__"])
            if names.get(function.__name__) is function:
                return
            yield from cells.items()  # It was made to order, as by a decorator.
        yield function.__defaults__, function.__kwdefaults__, vars(function)

    def _step(self, step: Any, names: dict[str, Any], cells: dict[str, Any]) -> Any:
        """An instruction of the user's, with the value that it names."""
        match step:
            case bytecode.Import(name, wanted, level):
                return name, _imported(name, names, wanted, level)
            case bytecode.Read(name, is_global, parts):
                if name not in (scope := names if is_global else cells):
                    return name, names if name in ("globals", "eval", "exec") else None
                self._note_source(scope[name])
                return name, self._read(_label(names.get("__name__"), name), scope[name], parts)
            case ("STORE_GLOBAL", name):
                self.assigned.add(name)
        return step

    def _read(self, label: str, value: Any, parts: list[Any]) -> str:
        """Hash just the part that `args.slip` or `CONFIG["slip"]` reads. The rest may change."""
        with suppress(AttributeError, LookupError, ImportError, TypeError):
            for part in parts:
                if isinstance(part, str) and isinstance(value, ModuleType):
                    self._owners.add(value)
                    label, value = f"{label}.{part}", getattr(value, part)
                elif isinstance(part, str):
                    if hasattr(type(found := inspect.getattr_static(value, part)), "__get__"):
                        break  # A method or a property may read any part.
                    self._owners.update((value if isinstance(value, type) else type(value)).__mro__)
                    label, value = f"{label}.{part}", found
                elif type(value) in (dict, list):
                    label, value = f"{label}{part}", value[part[0]]
                else:
                    break
        self._add(label, value)
        return label

    def _note_source(self, module: Any) -> None:
        """An edit that is not in memory yet counts too, since a worker would import it."""
        spec = module.__spec__ if isinstance(module, ModuleType) else None
        if spec and spec.origin and module.__name__ != "__main__" and _is_users(module):
            with suppress(OSError):
                source = Path(spec.origin).read_bytes()
                if source != _sources.setdefault(id(spec), (spec, source))[1]:
                    self._add(f"{spec.origin} (which is not reloaded)", source)

    def _follow_words(self, may_import: bool) -> bool:
        """Hash what the strings so far may stand for. True, if that leads any further."""
        words, found = self.words, {}
        for word in sorted(words) if may_import else ():
            if it := re.fullmatch(r"([\w.]+):[\w/.-]+-v\d+", word):  # Gymnasium's "module:id"
                _imported(it[1], {}, (), 0)
        for name, spec in [*registry.ENV_SPECS.items()]:
            # An id may be put together, as in f"Maze{size}-v0".
            is_begun = any(name[:end] in words for end in range(2, len(name)))
            home = entry.partition(":")[0] if isinstance(entry := spec.entry_point, str) else entry
            if name in words or (is_begun and _is_users(home)):
                with suppress(ImportError, gym.error.Error):
                    found[f"the id {name}"] = registry.loaded(spec)
        tables: dict[str, Any] = {
            "agent": registry.named_agents(),
            "exchange": EXCHANGES,
            "environment variable": {name: it for name, it in os.environ.items() if name != "_"},
            "value": self._counts_of_runs,
            "module": sys.modules if words & {"import_module", "__import__"} else {},
        }
        for what, table in tables.items():
            found |= {f"the {what} {name}": table[name] for name in sorted(words & {*table})}
        for label in (each for each in found if each not in self._hashes):
            self._add(label, found[label])
        return bool(self._waiting)


def opened_files(stack: ExitStack) -> dict[str, bool]:
    """Until `stack` ends, each file that the user's code opens, and whether ever to write."""
    _start_watching()
    stack.callback(_watchers.pop, stack)
    return _watchers.setdefault(stack, {})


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
            for opened in [*_watchers.values()]:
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


def _may_be_a_patch(name: str, value: Any) -> bool:
    is_constant = isinstance(value, int | float) and name[0] != "_"
    return is_constant or (isinstance(value, FunctionType) and _is_users(value))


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


@cache
def _package(module: str) -> str:
    """A hash of an installed package's source, which changes even if its version does not."""
    if (package := module.partition(".")[0]) != module:
        return _package(package)
    if package in sys.stdlib_module_names or package.replace("_", "-") in versions():
        return versions().get(package.replace("_", "-"), "")
    paths = (path for it in _places(package) for path in sorted(it.rglob("*.py")) or [it])
    return hashlib.sha256(b"".join(it.read_bytes() for it in paths if it.is_file())).hexdigest()


def _is_data_file(word: str) -> bool:
    is_file = os.path.isfile(word)  # noqa: PTH113, as a Path would refuse a long string.
    return is_file and not (word.endswith(".py") or _is_installed(word))
