"""Load, hash and bundle user code given as `module:Class` or `path.py:Class`.

A spec's location is the part before the colon. A standalone file is a plug-in that belongs to no package. Such files
are sent to workers as source text, not by cloudpickle, because result fingerprints hash that same text.
"""

import ast
import hashlib
import linecache
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module, metadata
from importlib.util import decode_source, find_spec
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from fsmeta.exceptions import InputError

type Sources = Mapping[str, str]  # Source text by module name, with dependencies first.

_SPEC = re.compile(r"(.+\.py|[^\W\d][\w.]*):[^\W\d][\w.]*")
_installed_bundles: list[PluginSourceBundle] = []  # Innermost last.
_loaded_modules: dict[str, dict[str, ModuleType]] = {}  # For each version of a standalone file: it and its imports.
_get_distributions = cache(metadata.packages_distributions)


@dataclass(frozen=True)
class PluginSourceBundle:
    """The source text of standalone files, for a process that may not share their file system."""

    files: Mapping[str, Sources] = field(default_factory=dict)  # By location.

    @classmethod
    def from_specs(cls, config: Any, directory: Path = Path()) -> PluginSourceBundle:
        """Read the standalone files of all specs nested in `config`, relative to `directory`."""
        locations = sorted({spec.rpartition(":")[0] for spec in iter_specs(config)})
        paths = {location: _find_standalone_file(location, directory) for location in locations}
        return cls({location: _read_sources(path) for location, path in paths.items() if path})

    @contextmanager
    def install_sources(self) -> Iterator[None]:
        """Within the block, this process loads these plug-ins from the bundle instead of the file system."""
        _installed_bundles.append(self)
        try:
            yield
        finally:
            _installed_bundles.remove(self)


def is_plugin(name: str) -> bool:
    return _SPEC.fullmatch(name) is not None


def iter_specs(value: Any) -> Iterator[str]:
    """Yield the plug-in specs in a string, or in nested collections and mapping values."""
    if isinstance(value, str) and is_plugin(value):
        yield value
    elif isinstance(value, Mapping | list | tuple | set):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from iter_specs(item)


def load_plugin(spec: str) -> Any:
    location, _, attribute = spec.rpartition(":")
    sources = _get_standalone_sources(location)
    try:
        return attrgetter(attribute)(_execute_sources(sources) if sources else import_module(location))
    except Exception as error:
        raise InputError(f"Cannot load {spec}: {type(error).__name__}: {error}") from error


def is_installed(spec: str) -> bool:
    """Check whether the plug-in belongs to an installed distribution. The file of a `path.py` need not exist."""
    location = spec.rpartition(":")[0]
    return not location.endswith(".py") and not _get_standalone_sources(location) and bool(_get_versions(location))


def hash_plugin_code(spec: str) -> str:
    """Hash a standalone file and the sibling modules that it imports, or a package's version and code."""
    location = spec.rpartition(":")[0]
    if sources := _get_standalone_sources(location):
        return hash_texts(sources.values())
    load_plugin(spec)
    root_module = sys.modules[location.partition(".")[0]]
    file = getattr(root_module, "__file__", None)
    if hasattr(root_module, "__path__"):  # An editable install changes without a new version number.
        paths = sorted(path for directory in root_module.__path__ for path in Path(directory).rglob("*.py"))
    elif file is None:
        raise InputError(f"{spec} has no source file, so workers cannot load it. Define it in a .py file.")
    elif file.endswith(".py"):
        return hash_texts([*_get_versions(location), *_read_sources(Path(file)).values()])
    else:
        paths = [Path(file)]
    return hash_texts([*_get_versions(location), *(hashlib.sha256(path.read_bytes()).hexdigest() for path in paths)])


def hash_texts(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]


def get_distribution_versions(module: str) -> dict[str, str]:
    """Return the version of each distribution that provides the top-level package of `module`."""
    return {name: metadata.version(name) for name in sorted(_get_distributions().get(module.partition(".")[0], ()))}


def _get_versions(module: str) -> list[str]:
    return sorted(set(get_distribution_versions(module).values()))


def _find_standalone_file(location: str, directory: Path) -> Path | None:
    if location.endswith(".py"):
        path = directory / Path(location).expanduser()
        if not path.is_file():
            raise InputError(f"The plug-in file {path} does not exist.")
        return path
    path = directory / f"{location}.py"
    return path if "." not in location and path.is_file() and not _is_shadowed(location, path) else None


def _is_shadowed(module: str, path: Path) -> bool:
    """Check whether `import module` would resolve to a file other than `path`."""
    if module in sys.modules and getattr(sys.modules[module], "__spec__", None) is None:  # From `_execute_sources`.
        return False
    module_spec = find_spec(module)
    return module_spec is not None and Path(module_spec.origin or "").resolve() != path.resolve()


def _get_standalone_sources(location: str) -> Sources | None:
    for bundle in reversed(_installed_bundles):
        if location in bundle.files:
            return bundle.files[location]
    return _read_sources(path) if (path := _find_standalone_file(location, Path())) else None


def _read_sources(path: Path, importers: tuple[str, ...] = ()) -> dict[str, str]:
    try:
        text = decode_source(path.read_bytes())
        nodes = list(ast.walk(ast.parse(text, path.name)))
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python: {error}") from error
    imported = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    imported += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    sources: dict[str, str] = {}
    for name in imported:
        if name not in (*importers, path.stem) and (sibling := _find_standalone_file(name, path.parent)):
            sources |= _read_sources(sibling, (*importers, path.stem))
    return {**sources, path.stem: text}


def _execute_sources(sources: Sources) -> ModuleType:
    """Execute the text directly: importlib needs a file, and its bytecode cache can miss an edit within one second."""
    # The file's own name could shadow an installed module, or an earlier version of the file.
    unique_name = f"fsmeta_plugin_{hash_texts(sources.values())}"
    if unique_name not in _loaded_modules:
        modules = {}
        for name, (stem, text) in zip([*list(sources)[:-1], unique_name], sources.items(), strict=True):
            module = modules[name] = sys.modules[name] = ModuleType(name)
            module.__file__ = f"{stem}.py"
            linecache.cache[module.__file__] = (0, None, text.splitlines(keepends=True), module.__file__)
            exec(compile(text, module.__file__, "exec", dont_inherit=True), vars(module))
        _loaded_modules[unique_name] = modules
    sys.modules.update(_loaded_modules[unique_name])  # Another plug-in may have siblings with the same names.
    return _loaded_modules[unique_name][unique_name]
