"""Building a checked `Config` from a YAML file and key=value overrides.

Values stay text until the key's type is known, so `output.dir: 007` is not a number,
`train.lr: 1e-3` is, and no YAML tag is ever acted on.
"""

import difflib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pydantic
import yaml

from hgnn_dist.config import registry, released
from hgnn_dist.config.arguments import as_words
from hgnn_dist.config.schema import Config, DataConfig, ModelConfig, Section
from hgnn_dist.errors import InputError
from hgnn_dist.io.paths import PathLike, expand

SectionType = TypeVar("SectionType", bound=Section)


class Setting(NamedTuple):
    """A value as it was given, before it is converted to its key's type."""

    value: Any
    origin: str = ""  # "file, line N: " for a message, if it came from a file


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn nested sections into dotted keys."""
    flat = {}
    for name, value in tree.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{name}."))
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def nest(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turn dotted keys into nested sections."""
    tree: dict[str, Any] = {}
    for key, value in values.items():
        *sections, name = key.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[name] = value
    return tree


def as_dict(config: Config) -> dict[str, Any]:
    """Return every setting by its dotted key, as a JSON value."""
    return flatten(config.model_dump(mode="json"))


DEFAULTS = as_dict(Config())  # without the keys that only some models have
_SECTIONS = {key.rpartition(".")[0] for key in DEFAULTS}


def changed(config: Config) -> dict[str, Any]:
    """Return the settings that differ from `DEFAULTS`, or else from their model's own default."""
    defaults = flatten(type(config.model)().model_dump(mode="json"), "model.") | DEFAULTS
    return {key: value for key, value in as_dict(config).items() if value != defaults[key]}


def find_file(given: PathLike) -> Path:
    """Return the path of a config file or, if there is none, of the built-in of that name."""
    path = expand(given)
    if (path.exists() and not path.is_dir()) or path.parent not in (Path(), Path("configs")):
        return path
    built_in = {
        file.stem: file for file in Path(__file__).parent.with_name("configs").glob("*.yaml")
    }
    if (name := path.name.removesuffix(".yaml")) not in built_in:
        near = "".join(
            f" Did you mean {it}?" for it in difflib.get_close_matches(name, built_in, 1)
        )
        raise InputError(f"{path}: cannot read the config file: no such file or built-in.{near}")
    return built_in[name]


def read_file(path: Path) -> dict[str, Setting]:
    """Read a YAML config into settings by dotted key, each with its line."""
    try:
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except OSError as error:
        raise InputError(f"{path}: cannot read the config file: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path}: not a YAML text file. Save it as UTF-8.") from None
    settings: dict[str, Setting] = {}
    for key, setting in _entries(root, "", path) if root else ():
        if key in settings:
            raise InputError(f"{setting.origin}{key} is set twice.")
        settings[key] = setting
    return read_overrides(released.defaults_of_config(path, settings)) | settings


def _entries(node: yaml.Node, prefix: str, path: Path) -> Iterator[tuple[str, Setting]]:
    if node.tag.endswith(":null"):  # a section whose keys are all commented out
        return
    if not isinstance(node, yaml.MappingNode):
        where = f"{path}, line {node.start_mark.line + 1}"
        raise InputError(f"{where}: expected `key: value` lines for {prefix[:-1] or 'a config'}.")
    for name, child in node.value:
        origin = f"{path}, line {name.start_mark.line + 1}: "
        key = prefix + (name.value if isinstance(name, yaml.ScalarNode) else "?")
        if key and key in _SECTIONS:
            yield from _entries(child, f"{key}.", path)
            continue
        _check_key(key, origin)
        items = child.value if isinstance(child, yaml.SequenceNode) else [child]
        if not all(isinstance(item, yaml.ScalarNode) for item in items):
            raise InputError(f"{origin}{key} takes a plain value or a list of them.")
        if child.tag.endswith(":null"):
            raise InputError(f"{origin}{key} has no value. Leave it out to get the default.")
        values = [item.value for item in items]
        yield key, Setting(values if isinstance(child, yaml.SequenceNode) else values[0], origin)


def read_overrides(overrides: Mapping[str, Any]) -> dict[str, Setting]:
    """Read dotted or nested keys, whose values may be text from the command line."""
    settings = {}
    for key, value in flatten(overrides).items():
        _check_key(key, "")
        if isinstance(value, str) and _is_list(key, value):
            value = [item.strip() for item in value.strip().strip("[]").split(",")]
            value = [] if value == [""] else value
        settings[key] = Setting(str(value) if isinstance(value, Path) else value)
    return settings


def _is_list(key: str, text: str) -> bool:
    if key not in DEFAULTS:  # a model's own key, whose type is not known yet
        return text.startswith("[")
    takes_list = key == "sampler.fanouts" or isinstance(DEFAULTS[key], list)
    return takes_list and ("," in text or "[" in text)


def _check_key(key: str, origin: str) -> None:
    """Refuse an unknown key. Those of `model.*` wait until the model is known."""
    if key not in DEFAULTS and key.rpartition(".")[0] != "model":
        raise _unknown_key(key, origin)


def _unknown_key(key: str, origin: str, model_keys: Collection[str] = ()) -> InputError:
    known = [*DEFAULTS, *model_keys]
    if key.rpartition(".")[0] in ("", "model"):  # only then is it worth importing every model
        configs = registry.model_configs().values()
        known += [f"model.{name}" for cls in configs for name in cls.model_fields]
    near = [each for each in known if each.endswith("." + key.lower().rpartition(".")[2])]
    near = difflib.get_close_matches(key.lower(), near or known, 1, 0 if near else 0.6)
    return InputError(f"{origin}unknown key {key}." + (f" Did you mean {near[0]}?" if near else ""))


def build(settings: Mapping[str, Setting]) -> Config:
    """Check settings and fill in the defaults. This imports the task and the model.

    Args:
        settings: Values by dotted key, from `read_file` and `read_overrides`.

    Raises:
        InputError: A key is unknown, a value is wrong, or keys disagree.
    """
    # The other keys come first, so that a mistake in one is refused before torch is imported.
    others = {key: it for key, it in settings.items() if not key.startswith("model.")}
    config = section(Config, "", others)
    check_each({key: it for key, it in settings.items() if key in DEFAULTS})
    task = registry.task(*settings.get("task", Setting(config.task)))
    name = settings.get("model.name", Setting(task.default_model))
    cls = registry.model_class(*name).Config
    known = {*DEFAULTS, *(f"model.{key}" for key in cls.model_fields)}
    preferred = {key: Setting(value) for key, value in task.defaults.items() if key in known}
    model = _model_section(cls, {**preferred, **settings, "model.name": name})
    if not isinstance(model, task.model_config):
        raise InputError(f"model.name={model.name} is not a model for task={config.task}.")
    defaults = {f"train.{key}": Setting(value) for key, value in model.train_defaults.items()}
    defaults |= {key: it for key, it in preferred.items() if not key.startswith("model.")}
    config = section(Config, "", defaults | others).model_copy(update={"model": model})
    task.check_config(config)
    return config


def section(cls: type[SectionType], name: str, settings: Mapping[str, Setting]) -> SectionType:
    """Check one section by itself, as in `section(ClusterConfig, "cluster", settings)`."""
    try:
        return _validate(cls, name, settings)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise InputError(_at_key(first, name, settings) or _reason(first) + ".") from None


def check_each(settings: Mapping[str, Setting]) -> None:
    """Refuse a key or a value that is wrong by itself, whatever a resumed run has saved."""
    _check_values(Config, "", {key: it for key, it in settings.items() if key in DEFAULTS})
    named = (
        registry.model_class(*settings["model.name"]).Config if "model.name" in settings else None
    )
    if "task" in settings:
        registry.task(*settings["task"])
    for key in settings.keys() - DEFAULTS.keys():  # those that only some models have
        name, models = key.removeprefix("model."), [named, *registry.model_configs().values()]
        if not (owners := [cls for cls in models if cls and name in cls.model_fields]):
            raise _unknown_key(key, settings[key].origin)
        _check_values(owners[0], "model", {key: settings[key]})


def _check_values(cls: type[Section], name: str, settings: Mapping[str, Setting]) -> None:
    try:
        _validate(cls, name, settings)
    except pydantic.ValidationError as error:
        for details in error.errors():
            if message := _at_key(details, name, settings):
                raise InputError(message) from None


def explicit(settings: Mapping[str, Any]) -> set[str]:
    """Return the keys that a user chose. A run's config.yaml lists every key, chosen or not."""
    return set() if released.lists_every_key(settings) else set(settings)


def data_only(overrides: Mapping[str, Any], purpose: str) -> DataConfig:
    """Check the settings of a command that takes its source as an argument, and `data.*` keys."""
    given = read_overrides(overrides)
    for key in given:
        if not key.startswith("data.") or key == "data.path":
            raise InputError(f"{key} has no bearing on {purpose}.")
    return section(DataConfig, "data", given)


def _model_section(cls: type[ModelConfig], settings: Mapping[str, Setting]) -> ModelConfig:
    """Check the `model.*` keys. A key of another model is accepted only at its default."""
    own = {}
    for key, setting in settings.items():
        name = key.removeprefix("model.")
        if name == key or cls.accepts(name, setting.value):
            own[key] = setting
        elif not (owners := registry.models_accepting(name, setting.value)):
            raise _unknown_key(key, setting.origin, [f"model.{it}" for it in cls.model_fields])
        elif not _is_default(field := next(iter(owners.values())), setting.value):
            raise InputError(
                f"{setting.origin}{as_words({key: setting.value})} is not for model.name="
                f"{settings['model.name'].value}, only for {', '.join(owners)}. "
                f"Set {as_words({key: field.default})}."
            )
    return section(cls, "model", own)


def _is_default(field: Any, value: Any) -> bool:
    with suppress(pydantic.ValidationError):
        return bool(pydantic.TypeAdapter(field.annotation).validate_python(value) == field.default)
    return False


def _validate(cls: type[SectionType], name: str, settings: Mapping[str, Setting]) -> SectionType:
    tree = nest({key: setting.value for key, setting in settings.items()})
    return cls.model_validate(tree.get(name, {}) if name else tree)


def _reason(details: Mapping[str, Any]) -> str:
    return str(details["msg"]).removeprefix("Value error, ")


def _at_key(details: Mapping[str, Any], name: str, settings: Mapping[str, Setting]) -> str | None:
    """Word one of pydantic's errors in the section `name`, if it concerns a single key."""
    where = ".".join(map(str, [name, *details["loc"], ""])).removeprefix(".")
    reason = _reason(details)
    for key, (value, origin) in settings.items():
        if where.startswith(key + "."):
            return f"{origin}{as_words({key: value})}: {reason[0].lower()}{reason[1:]}."
    return None
