"""Settings as they may be shown to others: with no data, no secret and no path of this machine."""

import re
from collections.abc import Callable
from contextlib import suppress
from inspect import signature
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from fcmi.files import digest

SECRET = "<secret>"
SECRET_WORDS = re.compile(
    r"(access|api|auth|hf)?(token|key)|secrets?|pass(word|wd|phrase)?|pwd|credentials?"
    r"|auth(orization)?|bearer|cookie|dsn"
)
SECRET_TEXT = re.compile(r"(hf_|sk-|gh[pousr]_|xox\w-|AKIA|eyJ)\S{6,}|.*://.*[@?].*|.*[^\W_]{32}.*")
"""The access tokens of well-known services, addresses that may hold one, and long random text."""
MOST_ITEMS, MOST_CHARACTERS, MOST_WORDS = 20, 64, 3
"""The limits of a plain setting. What is larger counts as data."""
NAMES_CODE = ("estimator", "function", "module")


def redacted(value: Any, name: str = "", is_param: bool = False) -> Any:
    """`value` as JSON. Within `params`, data becomes a checksum and a secret is left out.

    `name` is the key that it stands under.
    """
    if value is None or isinstance(value, bool):
        return value
    if is_param and is_secret(name):
        return SECRET
    if isinstance(value, np.generic):
        return redacted(value.item(), name, is_param)
    if isinstance(value, int | float):
        return value
    if isinstance(value, str | PurePath):
        return _text(str(value), is_param and name not in NAMES_CODE)
    if not isinstance(value, dict | list | tuple):
        return _object(value)
    is_within = is_param or name == "params"
    keys = [str(key) for key in value] if isinstance(value, dict) and is_param else []
    if is_param and name != "params" and (len(value) > MOST_ITEMS or not all(map(is_plain, keys))):
        return _checksum(value)
    if isinstance(value, dict):
        return {_key(key): redacted(item, str(key), is_within) for key, item in value.items()}
    return [redacted(item, name, is_within) for item in value]


def inert(lookup: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A rule's param that prints with no `<`. Snakemake's report embeds it in a script as it is."""

    def printed(self: object, spec: str) -> str:
        return str(self).replace("<", "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}")

    kinds = {kind: type("Inert", (kind,), {"__format__": printed}) for kind in (str, list, dict)}

    def param(wildcards: Any) -> Any:
        value = lookup(wildcards)
        return None if value is None else kinds[type(value)](value)

    return param


def is_secret(name: str) -> bool:
    """Whether a word of a name, such as `hf_token` or `apiKey`, says that it holds a secret."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return any(SECRET_WORDS.fullmatch(word.lower()) for word in words)


def is_plain(text: str) -> bool:
    return len(text) <= MOST_CHARACTERS and len(text.split()) <= MOST_WORDS


def short_path(text: str) -> str:
    """An absolute path relative to the working folder, or else with a checksum for its folder."""
    if not (path := PurePath(text)).is_absolute():
        return text
    if path.is_relative_to(Path.cwd()):
        return path.relative_to(Path.cwd()).as_posix()
    return f"<{digest(str(path.parent))[:8]}>/{path.name}"


def _text(text: str, may_be_data: bool) -> str:
    text = short_path(text)
    if may_be_data and SECRET_TEXT.fullmatch(text):
        return SECRET
    return _checksum(text) if may_be_data and not is_plain(text) else text


def _key(key: Any) -> str | int:
    return key if type(key) is int else str(key)


def _object(value: Any) -> str:
    """Code by its name, an estimator as a call with its given settings, or else a checksum."""
    if callable(value) and isinstance(getattr(value, "__name__", None), str):
        return value.__name__
    if not hasattr(value, "get_params"):
        return _checksum(value)
    defaults = {name: each.default for name, each in signature(type(value)).parameters.items()}
    params = value.get_params(deep=False)
    given = {k: v for k, v in params.items() if repr(v) != repr(defaults.get(k))}
    listed = (f"{key}={redacted(item, key, True)!r}" for key, item in given.items())
    return f"{type(value).__name__}({', '.join(listed)})"


def _checksum(value: Any) -> str:
    with suppress(TypeError, ValueError):
        return f"<checksum:{digest(value)}>"
    from joblib import hash as hash_of_pickle

    with suppress(Exception):  # Whatever an object's own pickling raises.
        return f"<{type(value).__name__}:{str(hash_of_pickle(value))[:16]}>"
    return f"<{type(value).__name__}>"
