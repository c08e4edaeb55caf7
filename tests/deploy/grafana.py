"""What Grafana does between a dashboard's JSON and Prometheus, as far as the dashboards rely on it.

The rules are those of Grafana 11.6: @grafana/scenes for variables, and @grafana/prometheus for
label_values and query_result. A format that is not mirrored here is an error.
"""

import json
import re
from urllib.parse import quote

from tests.deploy.programs import DEPLOY

REFERENCE = re.compile(r"\$(\w+)|\$\{(\w+)(?:\.([^:}]+))?(?::([^}]+))?\}")
ALL = object()
POINTS = 200  # in a chart


def load(name):
    return json.loads((DEPLOY / f"grafana/dashboards/gafcast-{name}.json").read_text("utf-8"))


def api(prometheus, path, **parameters):
    answer = prometheus.get(f"/api/v1/{path}", params=parameters).json()
    assert answer["status"] == "success", (answer, parameters)
    return answer["data"]


class Viewer:
    """A dashboard, open on a range of time. `chosen` are the names picked in its menus."""

    def __init__(self, prometheus, name, start, end, **chosen):
        self.prometheus, self.board = prometheus, load(name)
        self.start, self.end, self.step = start, end, max((end - start) // POINTS, 1)
        self.variables = {item["name"]: item for item in self.board["templating"]["list"]}
        self.values = {
            "datasource": "prometheus",
            "__interval": f"{self.step:.0f}s",
            "__range_s": f"{end - start:.0f}",
            "__url_time_range": f"from={start * 1000:.0f}&to={end * 1000:.0f}",
        }
        self.options = {}
        for name, variable in self.variables.items():
            if variable["type"] == "query":
                options = self.options[name] = self._options(variable)
                if name in chosen:
                    picked = chosen[name] if variable["multi"] else [chosen[name]]
                    self.values[name] = [options[text] for text in picked]
                else:
                    self.values[name] = ALL if variable["includeAll"] else [*options.values()][:1]

    def fill(self, text, row=None):
        def value(match):
            name, path, form = match[1] or match[2], match[3], match[4]
            found = row[path.removeprefix("fields.")] if name == "__data" else self.values[name]
            if found is ALL:
                everything = self.variables[name]["allValue"]
                return f"var-{name}=All" if form == "queryparam" else everything
            if form is None and name.startswith("__"):
                return found
            several = [found] if isinstance(found, str) else found
            patterns = [re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", each) for each in several]
            return {
                "raw": several[0],
                "pipe": "|".join(several),
                "percentencode": quote(several[0], safe=""),
                "queryparam": "&".join(f"var-{name}={quote(each, safe='')}" for each in several),
                "regex": patterns[0] if len(several) == 1 else f"({'|'.join(patterns)})",
            }[form]

        return REFERENCE.sub(value, text)

    def ask(self, query):
        """A panel's target, or an annotation."""
        text = self.fill(query["expr"])
        if query.get("instant"):
            return api(self.prometheus, "query", query=text, time=self.end)["result"]
        times = {"start": self.start, "end": self.end, "step": self.step}
        return api(self.prometheus, "query_range", query=text, **times)["result"]

    def panel(self, title):
        return next(panel for panel in self.board["panels"] if panel["title"] == title)

    def rows(self, title):
        return [series["metric"] for series in self.ask(self.panel(title)["targets"][0])]

    def link(self, title, column, row):
        (url,) = (
            item["value"][0]["url"]
            for override in self.panel(title)["fieldConfig"]["overrides"]
            for item in override["properties"]
            if override["matcher"]["options"] == column and item["id"] == "links"
        )
        return self.fill(url, row)

    def _options(self, variable):
        """Each one's value, by the text that the menu shows."""
        text = self.fill(variable["query"])
        if match := re.fullmatch(r"label_values\((.+),\s*(.+)\)", text):
            parameters = {"match[]": match[1], "start": self.start, "end": self.end}
            return {v: v for v in api(self.prometheus, f"label/{match[2]}/values", **parameters)}
        query = re.fullmatch(r"query_result\((.+)\)", text)[1]
        options, regex = {}, variable["regex"].strip("/").replace("(?<", "(?P<")
        for series in api(self.prometheus, "query", query=query, time=self.end)["result"]:
            metric = series["metric"].pop("__name__", "")
            labels = ",".join(f'{name}="{value}"' for name, value in series["metric"].items())
            if match := re.search(regex, f"{metric}{{{labels}}} 1 {self.end}000"):
                groups = match.groupdict() or {"text": match[1], "value": match[1]}
                options[groups["text"]] = groups["value"]
        return options
