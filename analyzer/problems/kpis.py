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
# An uplink jumps tenfold by itself, and the rest count something other than traffic or users.
_OTHER = {
    *("up", "uplink", "ul", "max", "min", "time", "delay", "latency", "prb", "cqi", "mcs", "bler"),
    *("drop", "drops", "dropped", "loss", "lost", "fail", "failed", "failures", "error", "errors"),
    *("discard", "discards", "retrans"),
}


@lru_cache(4096)
def role_of(kpi: str) -> Role:
    """`L.Thrp.bits.DL` and `pdcpVolDlDrb` are traffic; `L.Traffic.User.Avg` is users."""
    words = {word.casefold() for word in _WORDS.findall(kpi)}
    if words & _OTHER:
        return "other"
    carried = words & _TRAFFIC
    if words & _USERS and not carried - {"traffic", "dl", "data"}:
        return "users"
    return "traffic" if carried else "other"
