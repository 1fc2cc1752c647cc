"""Where each model and task is defined. A new one needs one line here.

They are imported when a config names them, so that settings can be read without torch.
"""

import pkgutil
import re
import sys
import traceback
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from hgnn_dist.config.schema import ModelConfig
from hgnn_dist.errors import InputError

MODELS = {
    "hgcn": "hgnn_dist.nn.models.hgcn:HGCN",
    "hnn": "hgnn_dist.nn.models.hnn:HNN",
    "mlp": "hgnn_dist.nn.models.mlp:MLP",
    "gcn": "hgnn_dist.nn.models.gcn:GCN",
    "gat": "hgnn_dist.nn.models.gat:GAT",
    "sage": "hgnn_dist.nn.models.sage:SAGE",
    "sgc": "hgnn_dist.nn.models.sgc:SGC",
    "hgcf": "hgnn_dist.nn.models.hgcf:HGCF",
    "lightgcn": "hgnn_dist.nn.models.hgcf:LightGCN",
    "euclidean": "hgnn_dist.nn.models.euclidean:Euclidean",
    "poincare": "hgnn_dist.nn.models.poincare:Poincare",
    "euclidean_features": "hgnn_dist.nn.models.euclidean:EuclideanWithFeatures",
    "poincare_features": "hgnn_dist.nn.models.poincare:PoincareWithFeatures",
    "neuromatch": "hgnn_dist.matching.models.neuromatch:NeuroMatch",
    "monotone": "hgnn_dist.matching.models.monotone:MonotoneEncoder",
    "nm_mlp": "hgnn_dist.matching.models.comparisons:MlpComparison",
    "nm_ntn": "hgnn_dist.matching.models.comparisons:TensorComparison",
    "nm_box": "hgnn_dist.matching.models.comparisons:BoxComparison",
    "gmnn": "hgnn_dist.matching.models.gmnn:GraphMatching",
    "rdgcn": "hgnn_dist.matching.models.rdgcn:DualGraph",
}
TASKS = {
    "node_classification": "hgnn_dist.tasks.node_classification:NodeClassification",
    "node_regression": "hgnn_dist.tasks.node_regression.task:NodeRegression",
    "link_prediction": "hgnn_dist.tasks.links.task:LinkPrediction",
    "subgraph_matching": "hgnn_dist.tasks.subgraph_matching:SubgraphMatching",
    "hierarchy": "hgnn_dist.tasks.hierarchy.task:HierarchyTask",
}

# Importing a package's __main__ would run it as a program.
_PLUGIN = re.compile(r"(?!.*\.(__main__|py:))[\w.]+:[\w.]+")
_plugin_modules: set[str] = set()


def task(name: str, origin: str = "") -> Any:
    """Return the `Task` of this name. `origin` starts the message of an error."""
    if name not in TASKS:
        raise InputError(f"{origin}task={name}: input should be one of {', '.join(TASKS)}.")
    return pkgutil.resolve_name(TASKS[name])()


def model_class(name: object, origin: str = "") -> Any:
    """Return a built-in model's class, or a user's own for a name such as `my_package:MyEncoder`.

    A user's module must be on Python's path. No folder is ever added to that path, so a config or
    a run folder cannot bring code with it.
    """
    name, where = str(name), f"{origin}model.name={name}"
    if name in MODELS:
        return pkgutil.resolve_name(MODELS[name])
    if not _PLUGIN.fullmatch(name):
        raise InputError(
            f"{where}: input should be one of {', '.join(MODELS)}, or your own MODULE:CLASS, such "
            "as my_package:MyEncoder, with no folder and no .py."
        )
    module = re.split("[.:]", name)[0]
    try:
        cls = pkgutil.resolve_name(name)
    except Exception as error:  # the user's module may raise anything
        reason = f"{type(error).__name__}: {error}."
        if isinstance(error, ModuleNotFoundError) and error.name == module:
            reason += " Install it, or put the folder that holds it on PYTHONPATH."
        elif (frame := traceback.extract_tb(error.__traceback__)[-1]).name == "<module>":
            reason += f" See {frame.filename}, line {frame.lineno}."
        raise InputError(f"{where} cannot be imported: {reason}") from error
    config = getattr(cls, "Config", None)
    if not (isinstance(config, type) and issubclass(config, ModelConfig)):
        raise InputError(
            f"{where} is not a model. It must extend hgnn_dist.MessagePassingEncoder, and its "
            "Config class, if it has one, hgnn_dist.EncoderConfig."
        )
    for key, field in config.model_fields.items():
        default = field.get_default(call_default_factory=True)
        if field.is_required() or isinstance(default, dict | BaseModel):
            raise InputError(
                f"{where}: its setting {key} needs a default: a plain value or a list."
            )
    _plugin_modules.add(module)
    return cls


def model_configs() -> dict[str, type[ModelConfig]]:
    """Return the settings class of every built-in model."""
    return {name: model_class(name).Config for name in MODELS}


def models_accepting(key: str, value: object) -> dict[str, FieldInfo]:
    """Return the built-in models that accept `model.<key>=<value>`, each with that field."""
    configs = model_configs().items()
    return {name: cls.model_fields[key] for name, cls in configs if cls.accepts(key, value)}


def plugin_paths() -> list[Path]:
    """Return the files or folders of the users' modules imported so far, unless installed."""
    modules = [sys.modules[name] for name in sorted(_plugin_modules - {"__main__", "hgnn_dist"})]
    paths = [Path(path) for it in modules for path in getattr(it, "__path__", [it.__file__])]
    installed = {"site-packages", "dist-packages"}
    return [path.absolute() for path in paths if installed.isdisjoint(path.parts)]
