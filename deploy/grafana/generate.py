"""Writes the dashboards' JSON: `python -m deploy.grafana.generate`."""

from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.grafana import daemon, fleet, station

FOLDER = Path(__file__).parent / "dashboards"


def dashboards() -> dict[str, str]:
    """By file name."""
    encoder = JSONEncoder(sort_keys=True, indent=2, ensure_ascii=False)
    built = (module.build().build() for module in (fleet, station, daemon))
    return {f"{board.uid}.json": encoder.encode(board) + "\n" for board in built}


if __name__ == "__main__":
    for name, text in dashboards().items():
        (FOLDER / name).write_text(text, "utf-8")
