"""The manifest of a directory of pulled runs, which grows with every pull into it."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fsmeta.evaluation.methods import TUNED
from fsmeta.exceptions import InputError
from fsmeta.formatting import make_unique_label
from fsmeta.openml import client
from fsmeta.openml.pull.methods import NO_SELECTION, Component, PulledMethod
from fsmeta.results import schema
from fsmeta.storage import read_json


class PullManifest:
    """`content` is the manifest for `ResultWriter`. A label, once stored, never changes."""

    def __init__(self, directory: Path, name: str) -> None:
        study = {"name": name, "description": "", "seed": 0, "tuning": {"protocol": "fixed", "metric": None}}
        pulled_from = {"server": client.get_server_url(), "sources": [], "files": False}
        self.content: dict[str, Any] = {
            "study": study | {"selectors": [], "models": [], "pulled_from": pulled_from},
            "datasets": {},
            "methods": {},
        }
        if (path := directory / schema.MANIFEST).exists():
            stored = read_json(path, schema.FORMAT)
            server = stored.get("study", {}).get("pulled_from", {}).get("server")
            if server != client.get_server_url():
                contents = f"runs from {server}" if server else "results that were not pulled"
                raise InputError(f"{directory} holds {contents}. Choose another --out; `fsmeta report` reads both.")
            self.content = {key: stored[key] for key in self.content}
        self.study: dict[str, Any] = self.content["study"]
        sources = self.study["pulled_from"]["sources"]
        sources += [name] * (name not in sources)
        self.study["description"] = f"Pulled from {client.get_server_url()}: {'; '.join(sources)}."
        self._entries = {kind: {entry["key"]: entry for entry in self.study[kind]} for kind in ("selectors", "models")}
        self._labels = {
            kind: {key: entry["label"] for key, entry in entries.items()} for kind, entries in self._entries.items()
        }
        self._labels["selectors"][NO_SELECTION.key] = NO_SELECTION.label

    def assign_labels(self, methods: Mapping[tuple[int, int], PulledMethod]) -> dict[tuple[int, int], PulledMethod]:
        """Label `methods`, which are keyed by setup and uploader, and return them relative to the directory's seed."""
        seeds = Counter(method.seed for _, method in sorted(methods.items()) if method.seed is not None)
        if seeds and not self.content["methods"]:
            self.study["seed"] = seeds.most_common(1)[0][0]
        rebased = {key: method.rebase_seed(self.study["seed"]) for key, method in sorted(methods.items())}
        for kind, labels in self._labels.items():
            taken = set(labels.values())
            components = [(getattr(method, kind[:-1]), setup_id) for (setup_id, _), method in rebased.items()]
            # Of several with one name, the one with the defaults gets the plain label.
            for component, setup_id in sorted(components, key=lambda item: _count_settings(item[0])):
                if component.key not in labels:
                    label = client.sanitize_response_text(component.label)
                    labels[component.key] = make_unique_label(label, f"setup {setup_id}", taken)
                    taken.add(labels[component.key])
        return rebased

    def get_labels(self, method: PulledMethod) -> tuple[str, str, str]:
        return self._labels["selectors"][method.selector.key], method.size, self._labels["models"][method.model.key]

    def add_method(self, method: PulledMethod) -> None:
        self.content["methods"][method.key] = list(self.get_labels(method))
        sizes = self._add_entry("selectors", method.selector).setdefault("sizes", [])
        new_sizes = method.selector.variant["sizes"] if method.size == TUNED else [method.size]
        sizes += [size for size in new_sizes if size not in sizes]
        self._add_entry("models", method.model)
        if method.selector.is_tuned or method.model.is_tuned:
            self.study["tuning"]["protocol"] = "nested"

    def _add_entry(self, kind: str, component: Component) -> dict[str, Any]:
        if component.key not in self._entries[kind]:
            entry = {"label": self._labels[kind][component.key], "name": component.name, **component.variant}
            entry |= {"settings": component.settings, "grid": component.grid}
            self._entries[kind][component.key] = entry | {"key": component.key, "external": component.is_external}
            self.study[kind].append(self._entries[kind][component.key])
        return self._entries[kind][component.key]


def _count_settings(component: Component) -> int:
    return len(component.settings) + len(component.grid) + len(component.variant)
