import pytest

from gafcast import InputError
from gafcast.daemon.inputs.inventory import read_inventory

CLEAN = {"0042": {"site": "Sants", "region": "Centro"}, "B-7": {"region": "Norte"}}


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "stations.csv").write_text(text, encoding)
        return read_inventory(tmp_path / "stations.csv")

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("station,site,region\n0042,Sants,Centro\nB-7,,Norte\n", "utf-8"),
        ("Cell Name;SITE;Región;\r\n0042;Sants;Centro;\r\n;;;\r\nB-7;;Norte;\r\n", "cp1252"),
        ("Our cells\n\nRegion\tSite\tStation\nCentro\tSants\t0042\nNorte\t\tB-7\n", "utf-16"),
        ("station,site,region\n0042,Sants,Centro\nB-7,,Norte\n0042,Sants,Centro\n", "utf-8-sig"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_labels(read, text, encoding):
    assert read(text, encoding) == CLEAN


def test_columns_become_legal_labels_that_shadow_none_of_prometheuss(read):
    labels = read("station,Azimuth (°),5G band,Job,__name__\nA,120,n78,x,y\n")["A"]
    assert list(labels) == ["azimuth", "station_5g_band", "station_job", "name"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("colour,region\nred,north\n", "cannot tell which of 'colour', 'region'"),
        ("station,site\nA,x\nB,y\nA,z\n", "line 4 gives 'A' other labels"),
        ("station,site\nA,x\n,y\n", "line 3 has no station"),
        ("station,Site ID,site-id\nA,x,y\n", "would both be the label site_id"),
        ("station,区域\nA,x\n", "needs a name in Latin letters"),
        (f"station,notes\nA,{'x' * 501}\n", "line 2: 'notes' is over 500"),
        ("", "is empty"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=f"stations.csv: .*{message}"):
        read(text)
