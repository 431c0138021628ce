"""The entries of `features`."""

import re
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from monitor.config.base import KeyProblem, Name, Section
from monitor.config.dimensions import field_alone
from monitor.config.paths import SQL, FieldName, is_outside_the_value

MOST_FEATURES = 1000


class Feature(Section):
    """A path, a pattern with `*`, or an expression."""

    given_name: Name | None = Field(None, alias="name")
    field: FieldName

    @property
    def name(self) -> str:
        return self.given_name or self.field.removeprefix(SQL)

    @property
    def is_pattern(self) -> bool:
        return "*" in self.field and not self.field.startswith(SQL)

    @model_validator(mode="after")
    def _patterns_are_of_the_value(self) -> Self:
        if self.is_pattern and self.given_name:
            raise KeyProblem("name", "has no use with a pattern, whose fields keep their own")
        if self.is_pattern and (is_outside_the_value(self.field) or "[*]" in self.field):
            raise KeyProblem("field", "`*` stands for letters in the names of the value's fields")
        return self


FeatureOrField = Annotated[Feature, BeforeValidator(field_alone)]


class FeatureNames:
    """The names that some features have. A pattern gives none of those that are `taken`.

    >>> names = FeatureNames([Feature(field="host"), Feature(field="f.*")], taken=["f.id"])
    >>> [name in names for name in ("host", "f.a.b", "f.id", "fa")]
    [True, True, False, False]
    """

    def __init__(self, features: Sequence[Feature], taken: Sequence[str] = ()) -> None:
        self.listed, self._taken = {of.name for of in features if not of.is_pattern}, set(taken)
        self._patterns = [re.split(r"\*+", of.field) for of in features if of.is_pattern]

    def __contains__(self, name: object) -> bool:
        if name in self.listed or name in self._taken:
            return name in self.listed
        return any(_matches(str(name), parts) for parts in self._patterns)


def _matches(name: str, parts: Sequence[str]) -> bool:
    """Any letters may stand between the parts."""
    first, *inner, last = parts
    at = len(first) if name.startswith(first) else -1
    for part in inner:
        at = found + len(part) if at >= 0 and (found := name.find(part, at)) >= 0 else -1
    return at >= 0 and name[at:].endswith(last)
