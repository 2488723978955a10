"""Where a request goes: to the host of its URL, or to the proxy that the environment names."""

from base64 import b64encode
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, unquote, urlsplit

from duetime.model.work import WorkFailed


def is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        host = ascii_host(url)
        usable = url.scheme in ("http", "https") and url.port != 0
    except ValueError:
        return False
    return usable and bool(host) and " " not in host and text.isprintable()


def ascii_host(url: SplitResult) -> str:
    return (url.hostname or "").encode("idna").decode()


def port_of(url: SplitResult) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def login_header(name: str, url: SplitResult) -> dict[str, str]:
    """The URL's login as basic authentication under that name. Empty if it has none."""
    if url.username is None:
        return {}
    login = unquote(f"{url.username}:{url.password or ''}")
    return {name: f"Basic {b64encode(login.encode()).decode()}"}


def proxy_for(url: SplitResult) -> SplitResult | None:
    """As HTTP_PROXY, HTTPS_PROXY and NO_PROXY say now. An unusable one raises `WorkFailed`."""
    from urllib.request import getproxies_environment

    settings = getproxies_environment()
    text = settings.get(url.scheme, "").strip()
    if not text or _goes_direct(url, settings.get("no", "")):
        return None
    if "://" not in text:
        text = f"http://{text}"
    if is_http_url(text):
        proxy = urlsplit(text)
        # An @ after the host is a login that a bare / ? or # has cut in two.
        if proxy.scheme == "http" and text.count("@") == proxy.netloc.count("@"):
            return proxy
    raise WorkFailed(
        f"{url.scheme.upper()}_PROXY is not a proxy that gateways can use. Write it as "
        "http://HOST:PORT, with any login percent-encoded, or add the gateway's host to NO_PROXY.",
        retryable=False,
    )


def _goes_direct(url: SplitResult, no_proxy: str) -> bool:
    """Loopback always does: to a proxy it would mean the proxy's own machine."""
    host = url.hostname or ""
    entries = ["localhost", "127.0.0.0/8", "::1", *no_proxy.lower().replace(",", " ").split()]
    return any(entry == "*" or _is_within(host, entry) or _names(entry, url) for entry in entries)


def _is_within(host: str, network: str) -> bool:
    with suppress(ValueError):
        return ip_address(host) in ip_network(network, strict=False)
    return False


def _names(entry: str, url: SplitResult) -> bool:
    """A name covers its subdomains too, and may be narrowed to one port."""
    host = f".{url.hostname}"
    return any(name.endswith("." + entry.lstrip("*.")) for name in (host, f"{host}:{port_of(url)}"))
