"""The URL of a server, the settings that ride in its query, and the key that belongs to it."""

import ipaddress
import os
import re
from dataclasses import dataclass
from urllib.parse import SplitResult, parse_qsl, urlsplit

__tracebackhide__ = True

KEY_VARIABLE = "LOCALJUDGE_API_KEY"
URL_VARIABLE = "LOCALJUDGE_API_URL"

_CHAT = "chat+"
_SETTINGS = {"model": str, "timeout": float, "retries": int, "api-version": str}
_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Address:
    """A checked URL. It holds no secret, so results and errors may show it."""

    base: str
    """Without its query, or a slash at the end."""
    chat: bool = False
    model: str | None = None
    timeout: float | None = None
    retries: int | None = None
    api_version: str | None = None
    """Azure's. It is the only setting that is sent on."""


def is_url(spec: str) -> bool:
    """Whether a model is named by a URL."""
    return bool(re.match(r"(?i)\s*(chat\+)?https?://", spec))


def read_address(url: str) -> Address:
    """Check a URL. No error quotes it, since a wrong one may hold a secret."""
    if not isinstance(url, str):
        raise TypeError(f"A server's URL is a string, not {type(url).__name__}.")
    parts = _split(url)
    if parts is None or parts.fragment:
        raise ValueError(
            "The server's URL is not valid. Write one such as http://127.0.0.1:8765 or "
            "http://localhost:11434?model=NAME."
        )
    pairs = parse_qsl(parts.query, keep_blank_values=True)
    query = dict(pairs)
    if "@" in parts.netloc or not query.keys() <= _SETTINGS.keys() or len(query) < len(pairs):
        raise ValueError(
            "A server's URL may hold model=, timeout=, retries= and api-version=, each once, and "
            f"no password or key: results show it. Put a key in {KEY_VARIABLE}, and the URL in "
            f"{URL_VARIABLE}."
        )
    try:
        settings = {key.replace("-", "_"): _SETTINGS[key](value) for key, value in query.items()}
    except ValueError:
        raise ValueError("In a URL, timeout= is a number and retries= a whole number.") from None
    base = f"{parts.scheme}://{parts.netloc}{parts.path}".rstrip("/")
    return Address(base, url.strip().lower().startswith(_CHAT), **settings)


def _split(url: str) -> SplitResult | None:
    url = url.strip()
    if not is_url(url) or not url.isprintable() or " " in url:
        return None
    try:
        parts = urlsplit(url[len(_CHAT) :] if url.lower().startswith(_CHAT) else url)
        return parts if parts.hostname and parts.port != 0 else None
    except ValueError:
        return None


def _origin(url: str) -> tuple[str, str | None, int] | None:
    parts = _split(url)
    return parts and (parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme])


def is_loopback(host: str) -> bool:
    """Whether a host name or address always means this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def key_from_environment(url: str) -> str | None:
    """The key whose server has the scheme, host and port of ``url``.

    A URL can come from a checked-in file, so the environment must name the server with the key.
    """

    def read(name: str) -> str:
        return os.environ.get(name, "").strip()

    servers = {
        KEY_VARIABLE: read(URL_VARIABLE) or read("LOCALJUDGE_MODEL"),
        "TYPESAFE_API_KEY": read("TYPESAFE_BASE_URL") or "https://api.typesafe.ai",
        "OPENAI_API_KEY": read("OPENAI_BASE_URL") or "https://api.openai.com",
    }
    for variable, server in servers.items():
        if read(variable) and _origin(server) and _origin(server) == _origin(url):
            return check_key(read(variable), variable)
    return None


def check_key(key: object, source: str) -> str:
    """Validate a key without showing it."""
    if not isinstance(key, str):
        raise TypeError(f"The key in {source} must be a string, not {type(key).__name__}.")
    if not re.fullmatch(r"[!-~]+", key.strip()):
        raise ValueError(f"The key in {source} must be one word of printable ASCII characters.")
    return key.strip()
