import pytest
import yaml
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from graphsiege.analysis.specs import FigureSpec, TableSpec
from graphsiege.attacks.peega import Peega
from graphsiege.cli.config import build_job, complete, names_of
from graphsiege.cli.defaults import with_defaults
from graphsiege.cli.grids import expand
from graphsiege.cli.main import shipped
from graphsiege.defenses.tuning import candidates
from graphsiege.store.record import Record, job_folders
from tests.helpers import QUICK, command, options


def composed(*overrides):
    with initialize_config_dir(str(shipped("conf")), version_base="1.3"):
        return compose("config", list(overrides), return_hydra_config=True)


def job_of(*overrides):
    config = composed(*overrides)
    choices = config.hydra.runtime.choices
    return build_job(complete(config, choices), names_of(choices))


def experiment(name):
    return OmegaConf.to_container(composed(f"experiment={name}").experiment)


@pytest.mark.parametrize("group", ["dataset", "attacker", "defender", "cleaner", "metric", "targets"])
def test_no_file_repeats_a_default(group):
    for name in options(group):
        listed = yaml.safe_load((shipped("conf") / group / f"{name}.yaml").read_text())
        if "_target_" in listed:
            defaults = with_defaults({"_target_": listed.pop("_target_")})
            assert not [key for key, value in listed.items() if defaults.get(key, ...) == value], name


@pytest.mark.parametrize("plus", ["", "+", "++"])
def test_any_setting_of_a_class_can_be_given_and_all_are_shown(plus):
    given = ["attacker.lam=0.01", "defender.cleaner.threshold=0.3", "dataset.split_file=mine.json", "targets.budget=2"]
    choices = ["dataset=cora", "defender=jaccard", "targets=degree"]
    shown = yaml.safe_load(command(*choices, *(plus + text for text in given), "--cfg", "job").out)
    assert shown["attacker"] == {"_target_": "graphsiege.attacks.peega.Peega", **dict(Peega(lam=0.01))}
    assert (shown["defender"]["cleaner"]["threshold"], shown["defender"]["hidden"]) == (0.3, 16)
    assert (shown["dataset"]["split_file"], shown["targets"]["budget"]) == ("mine.json", 2)


@pytest.mark.parametrize("name", [name for name in options("experiment") if name != "audit"])
def test_experiments_are_well_formed(name):
    settings = experiment(name)
    views = [TableSpec(**spec) for spec in settings["tables"]] + [FigureSpec(**spec) for spec in settings["figures"]]
    jobs, left_out = expand(settings, {})
    assert views and jobs and all(job["defender"] != "prognn" for job in jobs)
    for point in {tuple(job): job for job in jobs + left_out}.values():
        assert job_of(f"experiment={name}", *(f"{key}={value}" for key, value in point.items())).runs >= 1


def test_the_command_line_narrows_and_wins():
    jobs, left_out = expand(experiment("table5"), {})
    assert (len(jobs), len(left_out), left_out[0]["defender.lam"]) == (42, 6, "0.0001")
    asked = {"defender": ["prognn"], "attacker": ["peega", "dice"], "defender.lam": ["1"], "rate.value": ["0.2"]}
    jobs, left_out = expand(experiment("table5"), asked)
    assert [(job["attacker"], job["defender.lam"], job["rate.value"]) for job in jobs] == [
        ("peega", "1", "0.2"),
        ("dice", "1", "0.2"),
    ]
    jobs, _ = expand(experiment("fig7"), {"attacker": ["minmax"]})
    assert len(jobs) == 4 and not any("attacker.depth" in job for job in jobs)


def test_a_budget_replaces_an_experiments_rates():
    jobs, _ = expand(experiment("fig3"), {"budget": ["50"]})
    assert jobs and all(job["budget"] == "50" and "rate.value" not in job for job in jobs)


def test_the_papers_grids():
    sizes = {}
    for name in ("gcn", "jaccard", "svd", "rgcn", "gnat"):
        job = job_of("tuning=paper", f"defender={name}")
        sizes[name] = len(candidates(job.defender, job.tuning))
    assert sizes == {"gcn": 1, "jaccard": 6, "svd": 6, "rgcn": 4, "gnat": 75}


def test_the_slurm_preset_asks_for_the_cores_that_it_uses():
    config = composed("launcher=slurm", "trainer.threads=4")
    assert config.hydra.launcher.cpus_per_task == 4 and config.hydra.launcher._target_.endswith("SlurmLauncher")


@pytest.mark.usefixtures("brief_surrogates")
@pytest.mark.parametrize(
    ("name", "narrowing", "file"),
    [
        ("fig3", ["attacker=random", "rate=high"], "figures/fig3.png"),
        ("fig2", ["attacker=peega"], "figures/fig2.pdf"),
        ("table1", ["attacker=none,gf_attack,rwcs"], "tables/table1.md"),
        ("leaderboard", ["attacker=none,random", "defender=gcn,mlp", "rate=high"], "tables/leaderboard.tex"),
    ],
)
def test_experiments_run_on_another_graph(tmp_path, name, narrowing, file):
    outcome = command(f"experiment={name}", "dataset=synthetic", *narrowing, *QUICK, f"hydra.sweep.dir={tmp_path}")
    assert outcome.code == 0 and (tmp_path / file).exists() and "not run" not in outcome.out
    if "rate=high" in narrowing:
        assert {Record.load(job).rate for job in job_folders(tmp_path)} == {0.2}
    if name == "table1":
        assert "yes [paper: no]" in outcome.out and "gf_attack: poisoning, 40 targets" in outcome.out
