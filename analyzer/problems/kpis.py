"""Which KPIs matter most, as far as their names tell."""

import re
from functools import lru_cache
from typing import Literal, TypeAlias

Role: TypeAlias = Literal["traffic", "users", "other"]

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_TRAFFIC = {
    *("traffic", "throughput", "thrp", "thp", "thpt", "tput", "volume", "vol", "payload", "data"),
    *("bits", "bytes", "octets", "bps", "kbps", "mbps", "gbps", "kb", "mb", "gb", "erlang", "erl"),
    *("down", "downlink", "dl", "internet"),
}
_USERS = {"users", "user", "ue", "ues", "subscribers", "rnti", "connections", "sessions"}
_FAULTS = {
    *(
        "drop",
        "drops",
        "dropped",
        "loss",
        "lost",
        "fail",
        "failed",
        "failure",
        "failures",
        "abnorm",
    ),
    *("err", "error", "errors", "discard", "discards", "retrans", "bler", "delay", "latency"),
}
# An uplink jumps tenfold by itself, and the rest count something other than traffic or users.
_OTHER = _FAULTS | {"up", "uplink", "ul", "max", "min", "time", "prb", "cqi", "mcs"}


def _words(kpi: str) -> set[str]:
    return {word.casefold() for word in _WORDS.findall(kpi)}


def counts_faults(kpi: str) -> bool:
    return bool(_words(kpi) & _FAULTS)


@lru_cache(4096)
def role_of(kpi: str) -> Role:
    """`L.Thrp.bits.DL` and `pdcpVolDlDrb` are traffic; `L.Traffic.User.Avg` is users."""
    words = _words(kpi)
    if words & _OTHER:
        return "other"
    carried = words & _TRAFFIC
    if words & _USERS and not carried - {"traffic", "dl", "data"}:
        return "users"
    return "traffic" if carried else "other"
