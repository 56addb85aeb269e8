"""Kubernetes' CEL functions for IP addresses, CIDRs and URLs. Each is held as text, so that string() and == work."""

import re
from ipaddress import IPv4Address, IPv4Interface, IPv6Address, IPv6Interface, ip_address, ip_interface, ip_network
from urllib.parse import SplitResult, parse_qs, quote, unquote_to_bytes, urlsplit

import cel_expr_python.cel as cel

from compliance_operator.engine.cel.overloads import Overload, function, method, succeeds_at

_BOOL, _INT, _TEXT = cel.Type.BOOL, cel.Type.INT, cel.Type.STRING
_HOST = re.compile(r"(\[[^\]]*\]|[^\s\[\]\\^`{|}#:]*)(?::([0-9]*))?")
_AS_WRITTEN = re.compile(r"[-\w.~!$&'()*+,;=:@\[\]%/]*", re.ASCII)


def _ip(text: str) -> IPv4Address | IPv6Address:
    try:
        address = ip_address(text)
    except ValueError:
        raise ValueError("the text is no IP address") from None
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address.scope_id):
        raise ValueError("the address has a zone, or is an IPv4 address in IPv6")
    return address


def _cidr(text: str) -> IPv4Interface | IPv6Interface:
    address, _, length = text.partition("/")
    if not re.fullmatch("0|[1-9][0-9]*", length):
        raise ValueError("the text is no CIDR")
    return ip_interface(f"{_ip(address)}/{length}")


def _contains(cidr: str, other: str) -> bool:
    outer, inner = _cidr(cidr).network, _cidr(other).network
    return inner.network_address in outer and inner.prefixlen >= outer.prefixlen


def _is_link_local_multicast(text: str) -> bool:
    address = _ip(text)
    return address in ip_network("224.0.0.0/24") or (address.version == 6 and int(address) >> 112 & 0xFF0F == 0xFF02)


def _is_global_unicast(text: str) -> bool:
    """As Go has it, private addresses are global."""
    one = _ip(text)
    return not (
        one.is_unspecified or one.is_loopback or one.is_multicast or one.is_link_local or text == "255." * 3 + "255"
    )


def _url(text: str) -> SplitResult:
    """An absolute URL or an absolute path."""
    parts = urlsplit(text)
    is_absolute = text.startswith("/") or re.match("[a-zA-Z][-+.a-zA-Z0-9]*:", text) or text == "*"
    is_garbled = re.search(r"[\x00-\x1f\x7f]", text) or re.search("%(?![0-9a-fA-F]{2})", text.partition("?")[0])
    if not is_absolute or is_garbled or not _HOST.fullmatch(parts.netloc.rpartition("@")[2]):
        raise ValueError("the text is no URL")
    return parts


is_url = succeeds_at(_url)


def _host(text: str) -> str:
    return _url(text).netloc.rpartition("@")[2]


def _host_and_port(text: str) -> tuple[str, str]:
    name, port = found.groups("") if (found := _HOST.fullmatch(_host(text))) else ("", "")
    return name.strip("[]"), port


def _escaped_path(text: str) -> str:
    path = path if (path := _url(text).path).startswith("/") else ""
    return path if _AS_WRITTEN.fullmatch(path) else quote(unquote_to_bytes(path), safe="/$&+,:;=@")


def _query(text: str) -> dict[str, list[str]]:
    return parse_qs("&".join(pair for pair in _url(text).query.split("&") if ";" not in pair), keep_blank_values=True)


OVERLOADS: list[Overload] = [
    function("ip", [_TEXT], _TEXT, lambda text: str(_ip(text))),
    function("isIP", [_TEXT], _BOOL, succeeds_at(_ip)),
    function("ip.isCanonical", [_TEXT], _BOOL, lambda text: str(_ip(text)) == text),
    method("family", [_TEXT], _INT, lambda text: _ip(text).version),
    method("isUnspecified", [_TEXT], _BOOL, lambda text: _ip(text).is_unspecified),
    method("isLoopback", [_TEXT], _BOOL, lambda text: _ip(text).is_loopback),
    method("isLinkLocalUnicast", [_TEXT], _BOOL, lambda text: _ip(text).is_link_local),
    method("isLinkLocalMulticast", [_TEXT], _BOOL, _is_link_local_multicast),
    method("isGlobalUnicast", [_TEXT], _BOOL, _is_global_unicast),
    function("cidr", [_TEXT], _TEXT, lambda text: str(_cidr(text))),
    function("isCIDR", [_TEXT], _BOOL, succeeds_at(_cidr)),
    method("containsIP", [_TEXT, _TEXT], _BOOL, lambda cidr, address: _ip(address) in _cidr(cidr).network),
    method("containsCIDR", [_TEXT, _TEXT], _BOOL, _contains),
    method("ip", [_TEXT], _TEXT, lambda cidr: str(_cidr(cidr).ip)),
    method("masked", [_TEXT], _TEXT, lambda cidr: str(_cidr(cidr).network)),
    method("prefixLength", [_TEXT], _INT, lambda cidr: _cidr(cidr).network.prefixlen),
    function("url", [_TEXT], _TEXT, lambda text: _url(text) and text),
    function("isURL", [_TEXT], _BOOL, is_url),
    method("getScheme", [_TEXT], _TEXT, lambda text: _url(text).scheme),
    method("getHost", [_TEXT], _TEXT, _host),
    method("getHostname", [_TEXT], _TEXT, lambda text: _host_and_port(text)[0]),
    method("getPort", [_TEXT], _TEXT, lambda text: _host_and_port(text)[1]),
    method("getEscapedPath", [_TEXT], _TEXT, _escaped_path),
    method("getQuery", [_TEXT], cel.Type.MAP, _query),
]
