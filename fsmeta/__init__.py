"""Will feature selection help this model on this table, and with which columns?"""

from fsmeta.data import schemes as _schemes
lazy import fsmeta.models as models
lazy import fsmeta.selectors as selectors
lazy from fsmeta.advise import AutoSelector, Recommendation, recommend
lazy from fsmeta.data.selection.transformer import load_selection
lazy from fsmeta.exceptions import FsmetaWarning, InputError
lazy from fsmeta.openml import sources as _openml_sources
lazy from fsmeta.results.merging import load_results
lazy from fsmeta.versions import __version__ as __version__

__all__ = [
    "AutoSelector",
    "FsmetaWarning",
    "InputError",
    "Recommendation",
    "load_results",
    "load_selection",
    "models",
    "recommend",
    "selectors",
]

# Registered here because `fsmeta.data` is below `fsmeta.openml`. The lambdas defer the import to the first call.
_schemes.LOADERS["openml"] = lambda *arguments: _openml_sources.load_dataset(*arguments)
_schemes.LOADERS["openml-task"] = lambda identifier, options, _: _openml_sources.load_task(identifier, options)
_schemes.EXPANDERS["openml-suite"] = lambda identifier: _openml_sources.expand_suite(identifier)
