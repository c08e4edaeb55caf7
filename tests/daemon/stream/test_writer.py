import time
from collections import deque
from types import SimpleNamespace

from kafka import errors
from kafka.future import Future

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
            until(lambda: sum(topic.ends(name)) == 10, "the first batch")
            assert sender.has_room()
            time.sleep(0.2)
            assert sum(topic.ends(name)) == 10
        until(lambda: sum(topic.ends(name)) == 15, "the rest")
    sent = topic.output("forecasts")
    assert sorted(one.value for one in sent) == sorted(numbers)
    assert [one.value for one in sent if one.key == b"3"] == [b"3", b"13"]


class HeldProducer:
    """Answers nothing until the test does."""

    def __init__(self):
        self.sent = []

    def partitions_for(self, topic):
        return {0, 1}

    def send_all(self, topic, by_partition):
        sent = [(*record, Future()) for records in by_partition.values() for record in records]
        self.sent += sent
        return deque(future for *_, future in sent)

    def close(self, timeout):
        pass


def test_after_a_failure_the_unconfirmed_go_again_in_order_before_later_records(monkeypatch):
    monkeypatch.setattr(writer, "RETRY_SECONDS", 0.05)
    first, second = HeldProducer(), HeldProducer()
    access = SimpleNamespace(
        first_client=lambda *_, **__: first,
        client=lambda *_, **__: second,
        describe=str,
        request_seconds=30,
    )
    sender, keys = Writer(access), [b"a", b"d"] * 3  # of two partitions
    sender.send("t", keys, [b"%d" % number for number in range(6)])
    assert [value for _, value, *_ in first.sent] == [b"0", b"2", b"4", b"1", b"3", b"5"]
    for *_, future in first.sent[:2]:
        future.success(None)
    first.sent[2][-1].failure(errors.NotEnoughReplicasError())
    assert not sender.has_room()
    sender.send("t", [b"d", b"a"], [b"6", b"7"])
    assert not sender.flush(0.2)
    assert [value for _, value, *_ in second.sent] == [b"4", b"7", b"1", b"3", b"5", b"6"]
    assert {stamp for _, _, stamp, _ in second.sent} == {None}  # a broker may refuse an old one
    for *_, future in second.sent:
        future.success(None)
    assert sender.flush(0)
