"""What a file holds of a model's fixed effects and instruments."""

import datetime
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _plumbfit
from .._fit_info import Statistic, TwoStages
from .._fixed_effects import Absorption, FixedEffect, Link, are_numbers, as_texts
from .._inputs.conversion.arrays import Array
from .._inputs.conversion.labels import object_array
from .values import is_count, read_numbers, read_value, require, write_numbers, write_value

_TIME_TYPES = {"time": (np.datetime64, datetime.datetime), "date": (datetime.date,)}


def _write_labels(labels: Array) -> list[Any] | dict[str, Any]:
    if are_numbers(labels) and np.isfinite(labels).all():
        return labels.tolist()
    texts, kinds = as_texts(labels).tolist(), set(map(type, labels))
    for name, types in _TIME_TYPES.items():
        if all(issubclass(kind, types) for kind in kinds):
            zone = getattr(labels[0], "tzinfo", None)
            if len({getattr(label, "tzinfo", None) is None for label in labels}) == 1:
                return {"kind": name, "texts": texts, "zone": _zone_name(zone)}
    return texts


def _zone_name(zone: datetime.tzinfo | None) -> str | None:
    """A zone that has no place's name is saved as UTC, which keeps the instants."""
    if zone is None:
        return None
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC"


def _read_times(document: dict[str, Any]) -> Array:
    import pandas as pd

    kind, zone = document["kind"], document["zone"]
    require(kind in _TIME_TYPES, "an effect's labels are malformed")
    read = {
        "time": lambda text: pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text),
        "date": datetime.date.fromisoformat,
    }[kind]
    return object_array([read(str(text)) for text in document["texts"]])


def _read_labels(labels: list[Any] | dict[str, Any]) -> Array:
    if isinstance(labels, dict):
        return _read_times(labels)
    kinds = set(map(type, labels))
    require(
        len(kinds) == 1 and kinds <= {bool, int, float, str}, "an effect's labels are malformed"
    )
    return object_array(labels) if kinds == {str} else np.array(labels)


def write_absorption(absorption: Absorption) -> dict[str, Any]:
    effects = [
        {
            "columns": list(effect.columns),
            "labels": [*map(_write_labels, effect.labels)],
            "values": write_numbers(effect.values),
            "means": write_numbers(effect.means),
        }
        for effect in absorption.effects
    ]
    links = [
        {"pair": list(link.pair), "sets": [own.tolist() for own in link.sets]}
        for link in absorption.links
    ]
    return {
        "effects": effects,
        "links": links,
        "n_singletons": absorption.n_singletons,
        "absorbed_terms": list(absorption.absorbed_terms),
    }


def _read_effect(document: dict[str, Any], targets: int) -> FixedEffect:
    columns, labels = tuple(map(str, document["columns"])), [*map(_read_labels, document["labels"])]
    values = read_numbers(document["values"]).reshape(-1, targets)
    require(
        len(labels) == len(columns) and {*map(len, labels)} == {len(values)},
        "an effect's labels and values disagree",
    )
    return FixedEffect(
        columns, tuple(labels), values, read_numbers(document["means"]).reshape(targets)
    )


def read_absorption(document: dict[str, Any], targets: int) -> Absorption:
    effects = tuple(_read_effect(effect, targets) for effect in document["effects"])
    require(effects and is_count(document["n_singletons"]), "the effects are malformed")
    links = []
    for link in document["links"]:
        (a, b), (first, second) = link["pair"], (np.array(own, np.int32) for own in link["sets"])
        require(is_count(a) and is_count(b) and a < b < len(effects), "a link is malformed")
        shapes = [(len(effects[e].values),) for e in (a, b)]
        require([first.shape, second.shape] == shapes, "a link and its effects disagree")
        links.append(Link((a, b), (first, second)))
    absorbed = tuple(map(str, document["absorbed_terms"]))
    return Absorption(effects, tuple(links), document["n_singletons"], absorbed)


def _write_test(test: Statistic) -> list[Any]:
    return [write_value(test.f), test.df_num, test.df_den]


def _read_test(document: list[Any]) -> Statistic:
    f, df_num, df_den = document
    require(is_count(df_num) and is_count(df_den), "a test is malformed")
    return Statistic(float(read_value(f)), df_num, df_den)


def write_stages(stages: TwoStages, write_fit: Callable[[_plumbfit.Fit], Any]) -> dict[str, Any]:
    return {
        "first": write_fit(stages.first),
        "instruments": list(stages.instruments),
        "strength": [*map(_write_test, stages.strength)],
        "overidentification": _write_test(stages.overidentification),
        "endogeneity": _write_test(stages.endogeneity),
    }


def read_stages(
    document: dict[str, Any], terms: int, read_fit: Callable[[Any], _plumbfit.Fit]
) -> TwoStages:
    first, instruments = read_fit(document["first"]), tuple(map(str, document["instruments"]))
    strength = tuple(map(_read_test, document["strength"]))
    require(
        len(strength) == first.targets <= terms
        and first.features == terms - first.targets + len(instruments),
        "the first stage and the model disagree",
    )
    tests = (_read_test(document[name]) for name in ("overidentification", "endogeneity"))
    return TwoStages(first, instruments, strength, *tests)
