"""scikit-learn's metadata routing, for estimators that hold a splitter and perhaps a scorer."""

from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from .._wording import listed


class Routed(NamedTuple):
    """The keyword arguments for the splitter's `split`, and for the scorer."""

    split: dict[str, Any]
    score: dict[str, Any]


def is_routing_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def router_of(model: Any, scorer: Any = None) -> MetadataRouter:
    router = MetadataRouter(owner=type(model).__name__).add_self_request(model)
    if hasattr(model.cv, "split"):
        mapping = MethodMapping().add(caller="fit", callee="split")
        router.add(splitter=model.cv, method_mapping=mapping)
    if scorer is not None:
        router.add(scorer=scorer, method_mapping=MethodMapping().add(caller="fit", callee="score"))
    return router


def route(model: Any, sample_weight: Any, groups: Any, others: dict[str, Any]) -> Routed:
    """Without routing, the groups go to the splitter and the weights to the scorer."""
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    grouping = {} if groups is None else {"groups": groups}
    if not is_routing_enabled():
        if others:
            raise ValueError(
                f"{type(model).__name__}.fit takes {listed([*map(repr, others)])} only if "
                "enable_metadata_routing=True is set in scikit-learn"
            )
        return Routed(grouping, weights)
    if not (weights or grouping or others):
        return Routed({}, {})
    routed = process_routing(model, "fit", **weights, **grouping, **others)
    return Routed(
        dict(routed["splitter"]["split"]) if "splitter" in routed else {},
        dict(routed["scorer"]["score"]) if "scorer" in routed else {},
    )
