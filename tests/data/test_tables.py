import gzip

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
import torch

from graphsiege.data.names import find_columns, find_nodes, find_pairs
from graphsiege.data.tables import files
from graphsiege.data.tables.source import Tables
from graphsiege.errors import InputError

NODES = """id,label,split,active,amount,region
007,fraud,train,1,1200.5,north
7,ok,train,0,3.25,south
NA,fraud,val,1,980.75,north
Zoë,ok,test,0,12.5,east
=1+1,fraud,test,1,40000.25,south
alone,,,0,7.5,east
x,ok,,1,1.5,north
"""
EDGES = "source,target,weight\n007,NA,2\nNA,007,1\n7,Zoë,1\n7,Zoë,1\n=1+1,007,1\nx,x,1\n"


@pytest.fixture
def read(tmp_path):
    def load(nodes=NODES, edges=EDGES, encoding="utf-8", **settings):
        (tmp_path / "nodes.csv").write_bytes(nodes.encode(encoding))
        (tmp_path / "edges.csv").write_bytes(edges.encode(encoding))
        return Tables(nodes=tmp_path / "nodes.csv", edges=tmp_path / "edges.csv", **settings).load()

    return load


def test_ids_are_text_and_every_node_is_kept(read):
    dataset = read()
    assert dataset.node_ids == ["007", "7", "=1+1", "NA", "Zoë", "alone", "x"]
    assert dataset.labels.tolist() == [0, 1, 0, 0, 1, -1, 1]
    assert dataset.graph.edges.tolist() == [[0, 2], [0, 3], [1, 4]]
    assert (dataset.split.train.tolist(), dataset.split.val.tolist()) == ([0, 1], [3])
    assert dataset.feature_names == ["active", "amount", "region=east", "region=north", "region=south"]
    assert dataset.fixed_features == (2, 3, 4)


def test_data_check_gives_the_account(read):
    account = " ".join(read().notes)
    for words in (
        "1 duplicates and 1 self-loops",
        "1 edges were listed both ways",
        "'weight' is not used",
        "components: 4",
    ):
        assert words in account
    for words in ("Isolated nodes: 2", "Tiny classes", "Homophily: 100%", "1 are unlabelled"):
        assert words in account


def reversed_rows(text):
    header, *rows = text.splitlines()
    return "\n".join([header, *rows[::-1]])


RESAVED = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: "\n".join(
        ",".join(f'"{cell.replace(".", ",")}"' for cell in line.split(",")) for line in text.splitlines()
    ),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "upper-case header and split": lambda text: (text[:20].upper() + text[20:]).replace("train", "Train"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n"),
    "title": lambda text: "Exported from the ledger, March\n\n" + text,
    "index column": lambda text: "".join(f"{i - 1 if i else ''},{row}\n" for i, row in enumerate(text.splitlines())),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "columns in another order": lambda text: text.replace("source,target,weight", "target,source,weight"),
    "decomposed accents": lambda text: text.replace("ë", "e\u0308", 1),
    "rows in another order": reversed_rows,
    "grouped thousands": lambda text: text.replace("1200.5", '"$1,200.5"').replace("40000.25", '"40,000.25"'),
}


@pytest.mark.parametrize("name", RESAVED)
def test_resaved_tables_read_as_the_clean_ones(read, name):
    assert read(RESAVED[name](NODES), RESAVED[name](EDGES)).identity == read().identity


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_spreadsheet_encodings(read, encoding):
    assert read(encoding=encoding).node_ids == read().node_ids


@pytest.mark.parametrize("edges", ["007,NA\n7,Zoë\n=1+1,007\n", "# three edges\n007 NA\n7 Zoë\n=1+1 007\n"])
def test_edge_list_without_a_header_loses_no_edge(read, edges):
    assert read(edges=edges).identity == read().identity


@pytest.mark.parametrize("delimiter", ",;\t")
def test_spaces_within_ids_separate_nothing(read, delimiter):
    nodes, edges = (f"A title, and more\n{text.replace(',', delimiter)}" for text in (NODES, EDGES))
    dataset = read(nodes.replace("Zoë", "Zoë van der Berg"), edges.replace("Zoë", "Zoë van der Berg"))
    assert dataset.identity == read().identity


def test_gzip_parquet_and_named_columns(read, tmp_path):
    wanted = read().identity
    (tmp_path / "e.csv.gz").write_bytes(gzip.compress(b"day,b,a\nmon,007,NA\ntue,007,=1+1\nwed,7,Zo\xc3\xab\n"))
    text_ids = pyarrow.csv.ConvertOptions(column_types={"id": pa.string()})
    table = pyarrow.csv.read_csv(tmp_path / "nodes.csv", convert_options=text_ids)
    pyarrow.parquet.write_table(table.rename_columns({"id": "account"}), tmp_path / "n.parquet")
    names = {"source_column": "a", "target_column": "b", "id_column": "account"}
    assert Tables(edges=tmp_path / "e.csv.gz", nodes=tmp_path / "n.parquet", **names).load().identity == wanted


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edges": EDGES + "\n007,07,1\n"}, r"edges.csv, row 9, column 'target': the ID '07' is not among"),
        ({"edges": "source,target\nwho,what\n007,NA\n"}, r"row 2, column 'source': the ID 'who'"),
        ({"nodes": NODES + "7,ok,,0,1.5,east\n"}, r"nodes.csv, row 9, column 'id': the ID '7' is already in row 3"),
        ({"nodes": NODES.replace("3.25", "few")}, r"row 3, column 'amount': 'few' is not a number"),
        ({"nodes": NODES.replace("NA,fraud", "NA,Fraud")}, r"column 'label'.*differ only in letter case"),
        ({"nodes": NODES.replace("val", "holdout")}, r"row 4, column 'split': 'holdout'"),
        ({"nodes": NODES.replace("12.5", "12,5")}, r"row 5: it has 7 cells, not 6"),
        ({"nodes": NODES.replace("label", "class")}, r"no column 'label' \(dataset.label_column\)"),
        ({"nodes": "id;label;n\n" + "a;x;1.200\nb;y;950\nc;x;1\nd;y;2\n"}, "may have decimals or thousands"),
        ({"edges": EDGES.replace(",2", ',"2')}, "row 2: a quotation mark is opened and never closed"),
        ({"nodes": NODES + "Total,,,4,42205.25,\n"}, "row 9, column 'id': 'Total' looks like a footer"),
        ({"nodes": NODES + "(7 rows)\n"}, "looks like a footer"),
        ({"edges": ",NA\n7,Zoë\n"}, "row 1, column 1: the ID is empty"),
        ({"nodes": ""}, r"nodes.csv is empty"),
        ({"edges": "source,target\n"}, r"edges.csv has a header but no rows"),
    ],
)
def test_errors_name_file_row_and_column(read, change, message):
    with pytest.raises(InputError, match=message):
        read(**change)


def test_options_have_their_effect(read):
    assert read(NODES.replace("NA,fraud", "NA,Fraud"), letter_case="ignore").identity == read().identity
    assert read(NODES.replace("alone,,", "alone,?,"), unlabelled=["?"]).identity == read().identity
    assert read(ignore=["amount", "region"], categorical=["active"]).feature_names == ["active=0", "active=1"]
    assert read(ignore=["active", "amount", "region"]).graph.has_identity_features


def test_a_table_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 50)
    with pytest.raises(InputError, match="limit for one table"):
        read()


def test_a_quotation_mark_that_is_never_closed_in_a_long_table(read):
    with pytest.raises(InputError, match="row 2: a quotation mark is opened and never closed"):
        read(edges=EDGES.replace(",2", ',"2') + "007,NA,1\n" * 300_000)


def test_a_mistyped_first_id_is_no_header(read, tmp_path):
    (tmp_path / "ids.txt").write_text("acct-9\n007\n")
    with pytest.raises(InputError, match="row 1, column 1: the ID 'acct-9'"):
        find_nodes(read(), tmp_path / "ids.txt")


def test_names_in_lists_and_files(read, tmp_path):
    dataset = read()
    for text in ("NA\n007\n", "id\nNA\n\n007\n", "NA, 007,\n", "NA\t007", "NA,ok\n007,fraud\n"):
        (tmp_path / "ids.txt").write_text(text)
        assert find_nodes(dataset, tmp_path / "ids.txt") == find_nodes(dataset, ["NA", "007"]) == [3, 0]
    assert torch.tensor(find_pairs(dataset, tmp_path / "edges.csv"))[0].tolist() == [0, 3]
    assert find_columns(dataset, ["Region", "active"]) == [2, 3, 4, 0]
    with pytest.raises(InputError, match="no node '07'"):
        find_nodes(dataset, ["07"])


@pytest.mark.parametrize(("text", "message"), [("NA,007\nx,7\n", "column 2 holds node IDs too"), ("NA,07", "'07'")])
def test_no_id_of_a_file_is_dropped_unseen(read, tmp_path, text, message):
    (tmp_path / "ids.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        find_nodes(read(), tmp_path / "ids.txt")
