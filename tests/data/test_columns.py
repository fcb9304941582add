"""What the columns of a node table and of an edge table become."""

import csv
import json
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import torch

from graphsiege.data.names import find_columns
from graphsiege.data.tables import numbers
from graphsiege.data.tables.source import Tables
from graphsiege.errors import InputError
from graphsiege.graph.encoding import Encoding
from graphsiege.store.spreadsheet import write_csv

SIZE = 60
RANDOM = np.random.default_rng(0)
NODES = {
    "id": list(range(SIZE)),
    "label": [["fraud", "ok"][node % 2] for node in range(SIZE)],
    "split": [["train", "val", "test"][node % 3] for node in range(SIZE)],
    "active": RANDOM.integers(2, size=SIZE).tolist(),
    "region": RANDOM.choice(["east", "north"], SIZE).tolist(),
    "amount": RANDOM.lognormal(6, 1, SIZE).round(2).tolist(),
}
SOURCES = [*range(SIZE), *range(SIZE)]
TARGETS = [(node + step) % SIZE for step in (7, 2) for node in range(SIZE)]
EDGES = {"source": SOURCES, "target": TARGETS}
WEIGHTS = RANDOM.integers(1, 4, len(SOURCES)).tolist()
# Nodes are numbered in the order of their IDs as text.
ROWS = sorted(range(SIZE), key=str)


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def tables(tmp_path):
    def source(edges=EDGES, settings=None, **columns):
        nodes = {name: cells for name, cells in (NODES | columns).items() if cells is not None}
        for name, table in (("nodes", nodes), ("edges", edges)):
            text = table if isinstance(table, str) else lines([table, *zip(*table.values(), strict=True)])
            (tmp_path / f"{name}.csv").write_text(text)
        return Tables(nodes=tmp_path / "nodes.csv", edges=tmp_path / "edges.csv", **settings or {})

    return source


def with_gaps(cells, mark, every=4):
    return [mark if row % every == 1 else cell for row, cell in enumerate(cells)]


def test_features_are_the_files_own_in_its_order(tables):
    dataset = tables().load()
    north = np.array(NODES["region"]) == "north"
    wanted = np.column_stack([NODES["active"], ~north, north, NODES["amount"]])[ROWS]
    assert np.array_equal(dataset.graph.x.dense, wanted.astype(np.float32))
    start = dataset.notes.index("4 features, in this order:")
    assert [note.strip() for note in dataset.notes[start + 1 : start + 4]] == [
        "0: 'active', binary.",
        "1 to 2: 'region', categories, one feature each for 'east', 'north'.",
        "3: 'amount', numbers.",
    ]
    rules = [tables(settings={"scale": scale}).load().scaling for scale in (True, False, "rows")]
    assert rules == ["auto", "none", "rows"]


PAIRS = list(zip(SOURCES, TARGETS, strict=True))
SAME_EDGES = {
    "weight first": {"weight": WEIGHTS, "from_id": SOURCES, "to_id": TARGETS},
    "edge IDs": {"edge_id": range(len(PAIRS)), "SourceNode": SOURCES, "TargetNode": TARGETS},
    "unusual names": {"weight": WEIGHTS, "payer": SOURCES, "payee": TARGETS, "kind": WEIGHTS},
    "row index": {"Unnamed: 0": range(len(PAIRS)), "a": SOURCES, "b": TARGETS},
    "numbered columns beside an index": {"": range(len(PAIRS)), "0": SOURCES, "1": TARGETS},
    "floats": {"source": [float(node) for node in SOURCES], "target": TARGETS},
    "savetxt": lines([[f"{end:.18e}" for end in pair] for pair in PAIRS], " "),
    "weights without a header": lines(zip(SOURCES, TARGETS, WEIGHTS, strict=True), " "),
    "edge_index": lines([SOURCES, TARGETS]),
    "edge_index through pandas": lines([["", *range(len(PAIRS))], [0, *SOURCES], [1, *TARGETS]]),
}


@pytest.mark.parametrize("name", SAME_EDGES)
def test_the_ends_of_edges_are_found(tables, name):
    assert tables(SAME_EDGES[name]).load().graph.fingerprint == tables().load().graph.fingerprint


@pytest.mark.parametrize(
    ("edges", "settings"),
    [
        ({"count": WEIGHTS, "payer": SOURCES, "payee": TARGETS}, {"source_column": "payer", "target_column": "payee"}),
        (lines(zip(range(len(PAIRS)), SOURCES, TARGETS, strict=True)), {"source_column": 2, "target_column": 3}),
        ({"0": SOURCES, "1": TARGETS}, {"header": True}),
    ],
)
def test_edges_in_doubt_are_asked_about(tables, edges, settings):
    with pytest.raises(InputError, match=f"Set dataset.{next(iter(settings))}"):
        tables(edges).load()
    assert tables(edges, settings).load().graph.fingerprint == tables().load().graph.fingerprint


def test_a_first_row_of_data_is_never_dropped(tables):
    assert tables(lines([(0, 1), *PAIRS]), {"header": False}).load().graph.num_edges == len(PAIRS) + 1
    with pytest.raises(InputError, match="row 1, column 1: the ID '99'"):
        tables(lines([(99, 98), *PAIRS])).load()


def test_direction_and_weights_are_kept_if_asked_for(tables):
    edges = {"amount": [2.5, 1, 4, 3], "dst": [1, 0, 1, 10], "src": [0, 1, 1, 0]}
    graph = tables(edges, {"directed": True, "weight_column": "amount"}).load().graph
    assert graph.edges.tolist() == [[0, 1], [0, 2], [1, 0]]
    assert graph.edge_list.index.tolist() == [[0, 1, 1, 0], [1, 0, 1, 2]]
    assert graph.edge_list.weights.tolist() == [2.5, 1, 4, 3]
    both_ways = tables(edges, {"weight_column": "amount"}).load().graph.edge_list
    assert both_ways.index[:, 4:].tolist() == [[2], [0]] and both_ways.weights.tolist() == [2.5, 1, 4, 3, 3]
    with pytest.raises(InputError, match="row 3, column 'amount': the weight"):
        tables(edges | {"amount": [1, "", 2, 3]}, {"weight_column": "amount"}).load()


NUMBERED = [float(node % 2) for node in range(SIZE)]


@pytest.mark.parametrize(
    ("labels", "mark"), [(NUMBERED, "NA"), (NUMBERED, "nan"), (NODES["label"], "N/A"), (NODES["label"], "\\N")]
)
def test_marks_of_no_value_are_no_class(tables, labels, mark):
    dataset = tables(label=with_gaps(labels, mark, 5)).load()
    assert dataset.labels.tolist() == [with_gaps([0, 1] * 30, -1, 5)[row] for row in ROWS]


@pytest.mark.parametrize(
    ("labels", "mark", "said"), [(NUMBERED, -1.0, -1), (NUMBERED, -999, -999), (NODES["label"], "NA", "NA")]
)
def test_labels_in_doubt_are_asked_about(tables, labels, mark, said):
    gaps = with_gaps(labels, mark, 5)
    with pytest.raises(InputError, match=rf"row 3.*\n.*dataset.unlabelled=\['{said}'\]"):
        tables(label=gaps).load()
    assert tables(label=gaps, settings={"unlabelled": [said]}).load().num_classes == 2
    assert tables(label=gaps, settings={"classes": [said]}).load().num_classes == 3


def test_numbered_classes_are_in_the_order_of_a_models_outputs(tables):
    assert tables(label=[node % 12 for node in range(SIZE)]).load().labels.tolist() == [row % 12 for row in ROWS]
    assert tables(label=[-1, 1] * 30).load().class_names == ["-1", "1"]


@pytest.mark.parametrize("mark", ["", "NA", "NaN", "null", "None", "?", "#N/A"])
def test_missing_numbers_are_filled_marked_and_counted(tables, mark):
    amounts = [amount if row % 5 < 2 else mark for row, amount in enumerate(NODES["amount"])]
    dataset = tables(amount=amounts, active=with_gaps(NODES["active"], mark)).load()
    assert dataset.feature_names[3:] == ["amount", "active is missing", "amount is missing"]
    median = sorted(amount for amount in amounts if amount != mark)[11]
    wanted = [[median, 1] if amounts[row] == mark else [amounts[row], 0] for row in ROWS]
    assert torch.equal(dataset.graph.x.dense[:, [3, 5]], torch.tensor(wanted))
    assert dataset.graph.binary_columns[0] and dataset.fixed_features == (1, 2, 4, 5)
    assert f"36 missing, filled with {median:g}" in " ".join(dataset.notes)


@pytest.mark.parametrize(("late", "wanted"), [("2.5", 2.5), ('"2,5"', 2.5), ("1e3", 1000), ("inf", 1), (" 7 ", 7)])
def test_a_late_cell_decides_how_a_column_is_read(tables, monkeypatch, late, wanted):
    monkeypatch.setattr(numbers, "_FIRST_CELLS", 4)
    dataset = tables(amount=[0, 1, 3] * 19 + [1, 1, late]).load()
    assert dataset.graph.x.dense[ROWS.index(SIZE - 1), 3] == wanted


def test_gaps_in_words_and_empty_columns(tables):
    notes = with_gaps([f"note {node}" for node in range(SIZE)], "")
    dataset = tables(region=with_gaps(NODES["region"], ""), notes=notes, empty=[""] * SIZE).load()
    assert dataset.feature_names == ["active", "region=east", "region=north", "amount", "region is missing"]
    [group] = dataset.encoding.one_hot_groups
    assert group == [1, 2, 4] and (dataset.graph.x.dense[:, group].sum(1) == 1).all()


@pytest.mark.parametrize("words", [("N", "Y"), ("f", "t"), ("FALSE", "TRUE"), ("no", "Yes"), ("0.0", "1.0")])
def test_yes_and_no_are_binary(tables, words):
    dataset = tables(active=[words[value] for value in NODES["active"]]).load()
    assert dataset.identity == tables().load().identity and 0 not in dataset.fixed_features


THREE = [node // 20 for node in range(SIZE)]
LEAKS = {
    "words": [["low", "middle", "high"][label] for label in THREE],
    "numbers": [10.5 * label + 1 for label in THREE],
    "one class": [label == 1 for label in THREE],
    "finer classes": [f"kind {node // 10}" for node in range(SIZE)],
    "known on some nodes": with_gaps(THREE, "", 2),
    "filled for one class": [amount if row < 20 else "" for row, amount in enumerate(NODES["amount"])],
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_column_that_gives_the_label_away_stops_the_run(tables, name):
    with pytest.raises(InputError, match=r"can be read from 'hint', so .*\n.*dataset.ignore"):
        tables(label=THREE, hint=LEAKS[name]).load()
    assert len(tables(label=THREE, hint=LEAKS[name], settings={"ignore": ["hint"]}).load().feature_names) == 4
    assert len(tables(label=THREE, hint=LEAKS[name], settings={"keep": ["hint"]}).load().feature_names) > 4


def test_a_strong_feature_is_no_leak(tables):
    assert "hint" in tables(label=THREE, hint=with_gaps(THREE, 0, 10)).load().feature_names


@pytest.mark.parametrize("pattern", ["{}_mask", "is_{}", "{}"])
def test_masks_are_the_split(tables, pattern):
    masks = {pattern.format(part): [own == part for own in NODES["split"]] for part in ("train", "val", "test")}
    assert tables(split=None, **masks).load().identity == tables().load().identity


def test_several_splits_in_numbered_masks(tables):
    splits = [NODES["split"][::-1], NODES["split"]]
    masks = {f"{part}_mask_{n}": [own == part for own in splits[n]] for n in range(2) for part in NODES["split"][:3]}
    assert tables(split=None, settings={"split_index": 1}, **masks).load().identity == tables().load().identity


def test_a_split_under_another_name_and_features_with_a_splits_name(tables):
    assert tables(split=None, partition=NODES["split"]).load().identity == tables().load().identity
    assert tables(split=None, valid=NODES["active"], is_test=NODES["active"]).load().feature_names[-1] == "is_test"


def test_parquet_with_embeddings_and_in_parts(tables, tmp_path):
    clean, embeddings = tables(), RANDOM.normal(size=(SIZE, 3)).astype(np.float32)
    table = pa.table(NODES | {"embedding": list(embeddings)})
    (folder := tmp_path / "nodes.parquet").mkdir()
    (folder / "_SUCCESS").touch()
    for part in range(2):
        pyarrow.parquet.write_table(table.slice(30 * part, 30), folder / f"part-{part}.parquet")
    dataset = clean.replace(nodes=folder).load()
    assert np.array_equal(dataset.graph.x.dense[:, find_columns(dataset, ["embedding"])], embeddings[ROWS])
    assert clean.replace(nodes=folder, ignore=["embedding"]).load().identity == clean.load().identity


def write_workbook(path, rows):
    """The least that makes an .xlsx file."""

    def cell(value):
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if isinstance(value, str) else f"<c><v>{value}</v></c>"

    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = '<Relationships><Relationship Id="r1" Type="{}/{}" Target="{}"/></Relationships>'
    data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("_rels/.rels", links.format(kind, "officeDocument", "xl/workbook.xml"))
        sheets = '<sheets><sheet name="nodes" sheetId="1" r:id="r1"/></sheets>'
        archive.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kind}">{sheets}</workbook>')
        archive.writestr("xl/_rels/workbook.xml.rels", links.format(kind, "worksheet", "worksheets/sheet1.xml"))
        archive.writestr("xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>")


def test_a_workbook(tables, tmp_path):
    clean = tables()
    write_workbook(path := tmp_path / "nodes.xlsx", [["Accounts"], NODES, *zip(*NODES.values(), strict=True)])
    dataset = clean.replace(nodes=path).load()
    assert dataset.identity == clean.load().identity and dataset.node_ids == clean.load().node_ids
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        clean.replace(nodes=path).load()


def test_exports_read_back_and_hold_no_formula(tables, tmp_path):
    ids = [["@{}", "={}+1", "-x{}", "'@{}", "it's {}", "-{}"][node % 6].format(node // 6 + 1) for node in range(SIZE)]
    pairs = [(ids[a], ids[b]) for a, b in PAIRS]
    source = tables(lines([("source", "target"), *pairs]), id=ids)
    write_csv(path := tmp_path / "exported.csv", ["source", "target"], pairs)
    cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
    assert not [cell for cell in cells if cell.startswith(("@", "=", "-x"))]
    assert source.replace(edges=path).load().graph.fingerprint == source.load().graph.fingerprint
    assert sorted(source.load().node_ids) == sorted(ids)


def test_a_stored_encoding_reads_another_table_and_decodes_a_row(tables, tmp_path):
    answers, counts = [["N", "Y"][value] for value in NODES["active"]], [node % 7 for node in range(SIZE)]
    source = tables(active=answers, amount=with_gaps(NODES["amount"], ""), posts=counts)
    dataset = source.load()
    encoding = Encoding.from_dict(json.loads(json.dumps(dataset.encoding.to_dict())))
    assert encoding == dataset.encoding and encoding.features_of("whole") == [4]
    for node in (0, 1):
        amount = "" if node else NODES["amount"][0]
        cells = {"active": answers[node], "region": NODES["region"][node], "amount": amount, "posts": node}
        assert encoding.decode(dataset.graph.x.dense[node]) == cells

    (tmp_path / "nodes.csv").write_text("posts,amount,other,region,ID,active\n,,x,mars,b,Y\n9,2.5,y,North,a,no\n")
    (tmp_path / "edges.csv").write_text("a,b\n")
    new = source.read_with(encoding)
    assert (new.node_ids, new.graph.edges.tolist()) == (["a", "b"], [[0, 1]])
    wanted = [[0, 0, 1, 2.5, 9, 0], [1, 0, 0, encoding.columns[2].fill, 3, 1]]
    assert torch.equal(new.graph.x.dense, torch.tensor(wanted))
    (tmp_path / "nodes.csv").write_text("id,active\na,Y\nb,N\n")
    with pytest.raises(InputError, match="no column 'region'"):
        source.read_with(encoding)
