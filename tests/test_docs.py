"""The manual's examples, run in an empty folder with short training."""

import re
import shlex
import sys

import pytest

from graphsiege.cli import examples, main, predict, report, rerun
from graphsiege.training.trainer import TrainerOptions
from tests.helpers import ROOT, command

PAGES = [
    "README.md",
    "docs/data.md",
    "docs/models.md",
    *(f"docs/{name}.md" for name in ("audit", "python", "deeprobust", "extending", "configuration", "experiments")),
]
COMMANDS = {
    "graphsiege": main.main,
    "graphsiege-examples": examples.main,
    "graphsiege-predict": predict.main,
    "graphsiege-report": report.main,
    "graphsiege-rerun": rerun.main,
}


def shortened(arguments):
    own_data = any(argument.startswith("dataset=") for argument in arguments)
    small = ["dataset.num_nodes=300"] * (not own_data) + ["rate=0.05"] * ("experiment=audit" in arguments)
    return [*arguments, *small, "runs=2", "logger=none"]


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch):
    make, names, ran = TrainerOptions.trainer, {"__name__": "example"}, 0
    monkeypatch.setattr(TrainerOptions, "trainer", lambda options, epochs: make(options, min(epochs, 5)))
    # Audits then search with the least effort.
    monkeypatch.setattr("graphsiege.pipeline.audit.effort.SEARCHES", 10**6)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.chdir(tmp_path)
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE):
        if file := re.match(r"# (\S+\.(py|yaml))\n", code):
            (tmp_path / file[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file[1]).write_text(code)
        elif language == "python":
            exec(code, names)
            ran += 1
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else []:
            program, *arguments = shlex.split(line.replace("python run.py", "graphsiege"), comments=True)
            if program in COMMANDS:
                outcome = command(
                    *(shortened(arguments) if program == "graphsiege" else arguments), entry=COMMANDS[program]
                )
                assert (outcome.code, outcome.err) == (0, ""), line
                ran += 1
    assert ran


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
