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
