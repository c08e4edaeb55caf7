import gzip
import io
import tracemalloc

import pytest

from gafcast.daemon.inputs.formats import packed, xml_3gpp
from tests.collectors import Reading, xml, zipped
from tests.daemon.formats.decoding import TIME, decode, reasons, samples

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
CELL = "SubNetwork=Sud,ManagedElement=Çà,NRCellDU="
FILE = f"""{DECLARATION}
<measCollecFile xmlns="http://www.3gpp.org/ftp/specs/archive/32_series/32.435#measCollec">
 <fileHeader dnPrefix="SubNetwork=Sud"><fileSender localDn="manager"/></fileHeader>
 <measData>
  <managedElement localDn="ManagedElement=Çà"/>
  <measInfo>
   <granPeriod duration="PT15M" endTime="2026-11-03T09:30:00+01:00"/>
   <measType p="1">RRC.ConnMean</measType><measType p="7">pmDistr</measType>
   <measValue measObjLdn="ManagedElement=Çà,NRCellDU=1">
    <r p="7">4, ,6</r><r p="1">1.5</r>
   </measValue>
   <measValue measObjLdn="NRCellDU=2"><r p="1">2</r><suspect>true</suspect></measValue>
   <measValue measObjLdn="NRCellDU=3"><r p="1"/></measValue>
  </measInfo>
  <measInfo>
   <granPeriod duration="PT900S" endTime="2026-11-03T08:30:00"/>
   <measTypes>a
     b</measTypes>
   <measValue measObjLdn="NRCellDU=4"><measResults>NIL 8</measResults></measValue>
  </measInfo>
 </measData>
</measCollecFile>"""
SAMPLES = {
    **{(f"{CELL}1", f"pmDistr[{place}]"): value for place, value in enumerate([4, None, 6])},
    (f"{CELL}1", "RRC.ConnMean"): 1.5,
    (f"{CELL}2", "RRC.ConnMean"): None,
    (f"{CELL}3", "RRC.ConnMean"): None,
    (f"{CELL}4", "a"): None,
    (f"{CELL}4", "b"): 8,
}


@pytest.mark.parametrize(
    "payload",
    [
        FILE.encode(),
        FILE.encode("utf-8-sig"),
        FILE.replace("UTF-8", "UTF-16").encode("utf-16"),
        FILE.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        f'<?xml-stylesheet href="a.xsl"?>\n<!-- <a> -->{FILE}'.encode(),
        FILE.replace(DECLARATION, '<!DOCTYPE measCollecFile SYSTEM "absent.dtd">').encode(),
        gzip.compress(FILE.encode(), mtime=0),
        zipped(gzip.compress(FILE.encode())),
    ],
    ids=lambda _: "",
)
def test_a_period_is_dated_by_its_start_and_suspect_or_blank_values_are_gaps(payload):
    decoded = decode(payload)
    assert samples(decoded) == SAMPLES
    assert set(decoded.time) == {TIME}


def test_it_does_not_matter_where_the_pieces_end(monkeypatch):
    for size in range(60, 200, 7):
        monkeypatch.setattr(xml_3gpp, "PIECE", size)
        assert samples(decode(FILE.encode())) == SAMPLES


def test_a_part_of_the_name_can_be_the_station():
    decoded = decode(FILE.encode(), station_field=["ManagedElement", "NRCellDU"], value_field="b")
    assert samples(decoded) == {("Çà/4", "b"): 8}


@pytest.mark.parametrize(
    ("old", "new", "kept", "reason"),
    [
        ('<r p="1"/>', '<r p="2">1</r>', 7, "bad_message"),
        ("NIL 8", "8", 6, "bad_message"),
        ("PT900S", "900", 6, "bad_message"),
        ("1.5", "many", 7, "bad_value"),
        ("</measCollecFile>", "", 6, "bad_message"),
        ("measCollecFile", "html", 0, "bad_message"),
    ],
)
def test_a_fault_costs_only_what_it_touches(old, new, kept, reason):
    decoded = decode(FILE.replace(old, new).encode())
    assert (len(decoded), reasons(decoded)) == (kept, [reason])


def test_no_entity_is_expanded_and_no_file_is_opened(tmp_path):
    (tmp_path / "name").write_text("leaked")
    (tmp_path / "outside.dtd").write_text('<!ENTITY e "leaked">')
    for doctype in (
        '[<!ENTITY e "leaked">]',
        f'[<!ENTITY e SYSTEM "{(tmp_path / "name").as_uri()}">]',
        f'SYSTEM "{(tmp_path / "outside.dtd").as_uri()}"',
    ):
        text = FILE.replace(DECLARATION, f"<!DOCTYPE measCollecFile {doctype}>")
        decoded = decode(text.replace("RRC.ConnMean", "&e;").encode())
        assert (decoded.rows, reasons(decoded)) == ([], ["bad_message"])


def test_memory_does_not_grow_with_the_file():
    def peak(objects):
        stream = io.BytesIO(xml([Reading("A", TIME, dict.fromkeys("abcde", 1))] * objects))
        tracemalloc.start()
        try:
            assert sum(1 for _ in xml_3gpp.read(stream)) == objects
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(6000) < 1.2 * peak(1500)


def test_what_unpacks_or_nests_without_end_is_refused(monkeypatch):
    monkeypatch.setattr(packed, "MAX_UNPACKED", 1 << 20)
    monkeypatch.setattr(xml_3gpp, "MAX_UNREAD", 1 << 17)
    spaces = b" " * 600_000
    for payload in (gzip.compress(spaces * 2), zipped(spaces, spaces), b"<measDataFile>" * 30_000):
        assert reasons(decode(payload)) == ["too_large"]
    assert reasons(decode(zipped(zipped(zipped(b"{}"))))) == ["bad_message"]
    assert reasons(decode(gzip.compress(FILE.encode())[:-9])) == ["bad_message"]
