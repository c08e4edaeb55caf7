import re

from gafcast.daemon.metrics import definitions as metrics
from tests.daemon.metrics.rig import monitor_with
from tests.deploy.programs import DEPLOY


def test_the_metrics_page_names_every_metric_and_no_other():
    monitor = monitor_with()
    own = set(re.findall(r"# TYPE (gafcast_\w+)", monitor.status.exposition().decode()))
    groups = [group for group in vars(metrics).values() if isinstance(group, metrics.Group)]
    defined = {metric.name for group in groups for metric in group.metrics}
    page = (DEPLOY.parent / "docs/metrics.md").read_text("utf-8")
    assert set(re.findall(r"gafcast_\w+", page)) == own | defined | {metrics.STATION_INFO.name}
