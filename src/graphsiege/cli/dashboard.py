"""The `graphsiege-dashboard` command: a W&B workspace for the runs that graphsiege logs."""

import argparse
from typing import Any

from graphsiege.cli.exits import clean_exit
from graphsiege.errors import InputError

FLIP_KINDS = ("add_different", "add_same", "delete_different", "delete_same")


def workspace(entity: str, project: str) -> Any:
    try:
        import wandb_workspaces.reports.v2 as panels
        import wandb_workspaces.workspaces as spaces
    except ImportError:
        raise InputError(
            "the dashboard needs wandb-workspaces; install graphsiege with its [dashboard] extra"
        ) from None

    scores = [
        panels.ScatterPlot(title=f"{title} against the rate", x=panels.Config("rate"), y=panels.SummaryMetric(name))
        for name, title in (
            ("test_score_mean", "Test score in the job's metric"),
            ("test_accuracy_mean", "Test accuracy"),
        )
    ]
    by_attacker = {"groupby": "attacker", "groupby_aggfunc": "mean"}
    seconds = panels.BarPlot(title="Attack time (s)", metrics=["attack_seconds"], **by_attacker)
    kinds = panels.BarPlot(title="Kinds of flips", metrics=[f"flip_kinds/{kind}" for kind in FLIP_KINDS], **by_attacker)
    curves = [panels.LinePlot(x="trainer/global_step", y=[f"curves/{name}"]) for name in ("train_loss", "val_score")]
    sections = {"Scores": scores, "Attacks": [seconds, kinds], "Training": curves}
    return spaces.Workspace(
        name="graphsiege",
        entity=entity,
        project=project,
        sections=[spaces.Section(name=name, panels=content, is_open=True) for name, content in sections.items()],
        runset_settings=spaces.RunsetSettings(
            groupby=[spaces.Config(key) for key in ("dataset", "metric", "attacker", "defender", "rate")]
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Save graphsiege's dashboard to a W&B project. Needs `wandb login`.")
    parser.add_argument("entity", help="your W&B user or team")
    parser.add_argument("--project", default="graphsiege")
    arguments = parser.parse_args()
    with clean_exit():
        view = workspace(arguments.entity, arguments.project)
        try:
            print(view.save().url)
        except Exception as error:
            raise InputError(f"W&B did not take the dashboard: {error}".splitlines()[0]) from None
