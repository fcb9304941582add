"""Every setting that is given has an effect, or is refused."""

import pytest

from graphsiege.store.record import Record, job_folders
from tests.helpers import QUICK, command


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("attacker=nettack rate=0.05", "rate"),
        ("attacker=nettack rate=low", "rate"),
        ("targets=degree budget=5", "budget"),
        ("attacker=precomputed attacker.path=flips.npz rate=0.1", "rate"),
        ("attacker.sample_share=0.5", "attacker.sample_share"),
        ("attacker=metattack attacker.beta=0.5", "attacker.beta"),
        ("defender.views=te defender.k_f=5", "defender.k_f"),
        ("defender.views=te +tuning.grid={k_f:[5,10]}", "tuning.grid"),
        ("defender=gcn tuning=paper", "tuning"),
        ("defender.hidden=8 +tuning.grid={hidden:[4,16]}", "defender.hidden"),
        ("targets=nettack targets.min_degree=3", "targets.min_degree"),
        ("trainer=cpu trainer.gpu_index=1", "trainer.gpu_index"),
        ("seed=3 attack_seed=1 model_seed=2", "seed"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["-m"]], ids=["job", "sweep"])
def test_a_setting_without_effect_is_refused_before_anything_runs(tmp_path, flags, arguments, name):
    outcome = command(*flags, *arguments.split(), *QUICK, f"hydra.run.dir={tmp_path}", f"hydra.sweep.dir={tmp_path}")
    assert outcome.code == 1 and outcome.err.startswith(f"error: {name}") and "would have no effect" in outcome.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "arguments",
    [
        "attacker=nettack rate=0.01,0.05",
        "attacker=none attack_seed=1,2",
        "attacker=rwcs constraints.add_only=true,false",
    ],
)
def test_a_sweep_over_a_setting_without_effect_is_refused(tmp_path, arguments):
    outcome = command("-m", *arguments.split(), *QUICK, f"hydra.sweep.dir={tmp_path}")
    assert outcome.code == 1 and "would have no effect" in outcome.err and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("targets.budget=2", "targets=degree"),
        ("defender.cleaner.threshold=0.1", "cleaner=jaccard"),
        ("launcher=slurm", "add -m"),
    ],
)
def test_a_setting_of_a_part_that_is_not_chosen_is_refused(tmp_path, argument, message):
    assert message in command(argument, *QUICK, f"hydra.run.dir={tmp_path}").err


@pytest.mark.usefixtures("brief_surrogates")
def test_an_attack_that_takes_no_rate_runs_once_beside_those_that_do(tmp_path):
    arguments = ["attacker=nettack,random", "rate=0.05,0.1", "defender=gcn", *QUICK, f"hydra.sweep.dir={tmp_path}"]
    assert command("-m", *arguments).code == 0
    jobs = [(record.attacker, record.config["rate"]["value"]) for record in map(Record.load, job_folders(tmp_path))]
    assert jobs == [("nettack", None), ("random", 0.05), ("random", 0.1)]


def test_a_setting_is_taken_if_one_job_of_a_sweep_uses_it(tmp_path):
    arguments = ["attacker=none", "defender.views=e,t", "defender.k_e=3", *QUICK, f"hydra.sweep.dir={tmp_path}"]
    assert command("-m", *arguments).code == 0
