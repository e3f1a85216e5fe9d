"""Make the API reference show each parameter's own type and default."""

import inspect
import re
from annotationlib import Format
from pkgutil import resolve_name
from typing import Any

import griffe

# A numpydoc entry for several names: `a, b : type`, and its indented description.
SHARED_ENTRY_PATTERN = re.compile(r"^(\w+(?:, \w+)+)((?: : .*)?(?:\n    .*)+)", re.MULTILINE)


class ParameterExtension(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        """Split shared entries, since griffe gives every name in one the type and default of the first."""
        if obj.docstring:
            obj.docstring.value = SHARED_ENTRY_PATTERN.sub(
                lambda match: "\n".join(name + match[2] for name in match[1].split(", ")), obj.docstring.value
            )

    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        """In a function with documented parameters, replace a default such as `Request.fdr` by its value."""
        docstring = (func.parent if func.name == "__init__" else func).docstring
        if not docstring or "\nParameters\n" not in docstring.value:
            return
        for parameter in func.parameters:
            if isinstance(parameter.default, griffe.ExprAttribute | griffe.ExprName):
                signature = inspect.signature(resolve_name(func.path), annotation_format=Format.STRING)
                parameter.default = repr(signature.parameters[parameter.name].default)
