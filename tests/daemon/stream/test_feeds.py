from tests import damaged_messages


def test_damaged_messages_never_stop_the_daemon_or_spoil_its_output(topic, run):
    topic.send(
        (key, value and value[:2000]) for key, value in damaged_messages.records(4000, seed=1)
    )
    daemon = run(topic, window=damaged_messages.WINDOW).drain()
    for kind in ("forecasts", "events", "rejected"):
        assert topic.output(kind)
        assert not [
            f for m in topic.output(kind) for f in damaged_messages.faults_in(kind, m.value)
        ]
    assert daemon.metric("gafcast_samples_total") + daemon.metric("gafcast_rejected_total") >= 4000
