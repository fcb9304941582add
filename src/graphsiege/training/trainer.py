"""A quiet Lightning trainer on one device."""

import logging
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import pytorch_lightning as pl
import torch
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment

from graphsiege.errors import InputError

log = logging.getLogger(__name__)
_OTHER_BUILD = "install a build for your GPU and driver, such as one for CUDA 12.6, from https://pytorch.org"
_CHATTER = ("Tip:", "available:", "stopped:", "LOCAL_RANK", "Tensor Cores", "KeyboardInterrupt")
for _name in ("utilities.rank_zero", "accelerators.cuda"):
    logging.getLogger(f"pytorch_lightning.{_name}").addFilter(
        lambda record: not any(words in record.getMessage() for words in _CHATTER)
    )
warnings.filterwarnings("ignore", message=r".*isinstance\(treespec, LeafSpec\)")
warnings.filterwarnings("ignore", message="Total length of `Once`|GPU available but not used|The `srun` command")


def choose_device(accelerator: str = "auto", index: int = 0) -> torch.device:
    """`auto` is a CUDA GPU if there is one, else the CPU."""
    if accelerator not in ("auto", "cpu", "gpu"):
        raise InputError(f"the accelerator is '{accelerator}'; it must be auto, cpu or gpu")
    if accelerator == "cpu":
        return torch.device("cpu")
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if index < count and _runs_kernels(index):
        return torch.device("cuda", index)
    if 0 < count <= index:
        raise InputError(f"GPU {index} was asked for, but PyTorch finds only {count}")
    problem = f"this build of PyTorch cannot use {torch.cuda.get_device_name(index)}" if count else "PyTorch finds none"
    if accelerator == "gpu":
        raise InputError(f"a GPU was asked for, but {problem}; use trainer=cpu or trainer=auto, or {_OTHER_BUILD}")
    if count:
        log.warning("Running on the CPU, since %s. To use it, %s", problem, _OTHER_BUILD)
    return torch.device("cpu")


def _runs_kernels(index: int) -> bool:
    """A build for a new CUDA also lists the older GPUs that it has no code for."""
    try:
        return bool(torch.ones(1, device=torch.device("cuda", index)).add(1).item())
    except RuntimeError:
        return False


@dataclass(frozen=True)
class TrainerOptions:
    device: torch.device
    logger: Logger | None = None
    callbacks: Sequence[pl.Callback] = ()

    def trainer(self, epochs: int) -> pl.Trainer:
        on_gpu = self.device.type == "cuda"
        return pl.Trainer(
            accelerator="cuda" if on_gpu else "cpu",
            devices=[self.device.index or 0] if on_gpu else 1,
            max_epochs=epochs,
            logger=self.logger or False,
            callbacks=list(self.callbacks),
            # Each job is one process, also inside a cluster's allocation.
            plugins=[LightningEnvironment()],
            # Under SLURM, Lightning would resume from any hpc_ckpt_*.ckpt that it finds in this folder.
            default_root_dir=os.devnull,
            log_every_n_steps=1,
            num_sanity_val_steps=0,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        )
