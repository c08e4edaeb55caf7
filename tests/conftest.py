from hypothesis import HealthCheck, settings

# Seeded and quick. No deadline: a first call compiles.
settings.register_profile(
    "gafcast",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("gafcast")


def pytest_terminal_summary(terminalreporter):
    reports = (report for group in terminalreporter.stats.values() for report in group)
    used = {dict(getattr(report, "user_properties", ())).get("broker") for report in reports}
    for broker in sorted(used - {None}):
        terminalreporter.write_line(f"Kafka tests used {broker}.")
