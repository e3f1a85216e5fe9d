"""Spellings of one category or class that differ only in letter case, whitespace or a trailing period."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from fsmeta.exceptions import format_names

_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1)+")  # AA, Aa, aa and AaBb, after case folding.
_INITIALS = ({"y", "n"}, {"m", "f"}, {"m", "w"}, {"t", "f"}, {"j", "n"})
_MAX_CODE_LENGTH = 4
_MAX_REPORTED_LEVELS = 5


def _normalize_spacing(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def _fold_name(name: str) -> str:
    folded = " ".join((name if name.isascii() else unicodedata.normalize("NFKC", name)).casefold().split())
    return folded.removesuffix(".") or folded


def _is_case_significant(key: str, spellings: Collection[str], keys: Collection[str]) -> bool:
    """Test whether `spellings`, which fold to `key`, are distinct codes. `keys` are all folded names of the column."""
    if len(key) == 1:
        has_two_levels = len(keys) == 2 and all(len(other) == 1 for other in keys)
        return not has_two_levels and not any(key in pair and pair <= set(keys) for pair in _INITIALS)
    if _GENOTYPE.fullmatch(key):
        return True
    # The phonemes hid and hId, or the units MW and mW; but not McDonald and MCDONALD.
    is_irregular = any(name not in (name.lower(), name.upper(), name.title(), name.capitalize()) for name in spellings)
    return is_irregular and (len(key) <= _MAX_CODE_LENGTH or any(map(str.isdigit, key)))


def find_variant_groups(names: Sequence[str]) -> list[list[int]]:
    """Return the indices of each set of two or more `names` that spell one level."""
    keys = list(map(_fold_name, names))
    if len(set(keys)) == len(keys):
        return []
    indices_by_key = defaultdict(list)
    for index, key in enumerate(keys):
        indices_by_key[key].append(index)
    spaced, level_keys, groups = list(map(_normalize_spacing, names)), set(keys) - {""}, []
    for key, indices in indices_by_key.items():
        spellings = {spaced[index] for index in indices}
        if len(spellings) > 1 and _is_case_significant(key, spellings, level_keys):
            groups += [[index for index in indices if spaced[index] == spelling] for spelling in sorted(spellings)]
        else:
            groups.append(indices)
    return [group for group in groups if len(group) > 1]


def merge_variants(names: Sequence[str], counts: np.ndarray) -> tuple[list[str], list[str]]:
    """Return each name's level, which is the variant with the highest count, and a description of each merge."""
    merged, descriptions = list(names), []
    for group in find_variant_groups(names):
        level = min((-counts[index], _normalize_spacing(names[index])) for index in group)[1]
        for index in group:
            merged[index] = level
        if level and (others := sorted({names[index] for index in group} - {level})):
            descriptions.append(f"{format_names(map(repr, others), _MAX_REPORTED_LEVELS)} as {level!r}")
    return merged, descriptions


def merge_level_variants(
    values: np.ndarray, levels: Mapping[int, Sequence[str]], skipped: Collection[int] = ()
) -> tuple[dict[int, Sequence[str]], dict[int, list[str]]]:
    """Recode the nominal columns of `values` in place. Return the new levels and the merges, both by column index."""
    merged_levels, descriptions = dict(levels), {}
    has_variants = {key: bool(find_variant_groups(key)) for key in set(map(tuple, levels.values()))}
    for index, names in levels.items():
        if index not in skipped and has_variants[tuple(names)]:
            is_present = ~np.isnan(values[:, index])
            codes = values[is_present, index].astype(np.int64)
            merged, descriptions[index] = merge_variants(names, np.bincount(codes, minlength=len(names)))
            distinct, new_codes = np.unique(np.array(merged, dtype=object), return_inverse=True)
            values[is_present, index], merged_levels[index] = new_codes[codes], distinct.tolist()
    return merged_levels, descriptions


def describe_merged_levels(descriptions: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the note, if any, for the merges in `descriptions`, which is keyed by column name."""
    columns = [
        f"in {name!r}, {'; '.join(merges[:_MAX_REPORTED_LEVELS])}" + "; ..." * (len(merges) > _MAX_REPORTED_LEVELS)
        for name, merges in descriptions.items()
        if merges
    ]
    summary = format_names(columns, _MAX_REPORTED_LEVELS)
    note = f"Categories that differ only in case, spaces or a period were merged ({summary}); --categorical keeps them."
    return [note] if columns else []


def match_levels(names: Sequence[str], levels: Sequence[str]) -> list[int]:
    """Return the index in `levels` of each name or of its only variant there, and `len(levels)` for an unseen name."""
    codes = {level: code for code, level in enumerate(levels)}
    if unseen := [name for name in dict.fromkeys(names) if name not in codes]:
        for group in find_variant_groups([*levels, *unseen]):
            if len(known := [index for index in group if index < len(levels)]) == 1:
                codes |= {unseen[index - len(levels)]: known[0] for index in group[1:]}
    return [codes.get(name, len(levels)) for name in names]
