from gafcast.daemon.settings.broker import BrokerSettings
from gafcast.daemon.stream.broker import Access, Writer, writer
from tests.kafka_rig import until


def test_gathered_records_wait_for_the_works_end_or_a_large_batch(broker, topic, monkeypatch):
    monkeypatch.setattr(writer, "GATHER_SECONDS", 600)
    monkeypatch.setattr(writer, "GATHER_BYTES", 10 * writer.RECORD_BYTES)
    topic.create(name := f"{topic.name}.forecasts", None if broker.mock else 4)
    numbers = [b"%d" % number for number in range(15)]
    with Writer(Access(BrokerSettings.of(kafka=topic.address, topic=topic.name))) as sender:
        with sender.gathering():
            for number in numbers:
                sender.send(name, [number[-1:]], [number])
            assert not sender.flush(0.2)
            until(lambda: sum(topic.ends(name)) == 10, "the first batch")
        assert sender.flush(30)
    sent = topic.output("forecasts")
    assert sorted(one.value for one in sent) == sorted(numbers)
    assert [one.value for one in sent if one.key == b"3"] == [b"3", b"13"]
