import psutil
import pytest
import torch

from graphsiege.errors import TooLarge
from graphsiege.numerics import memory_limits
from graphsiege.numerics.memory import available_bytes, require_memory

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="only Linux enforces these limits")
CPU, MB = torch.device("cpu"), 10**6


def test_work_beyond_ulimit_is_refused_at_once():
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 100 * MB, before[1]))
    try:
        require_memory(50 * MB, CPU, "this", "")
        with pytest.raises(TooLarge, match=r"0\.1 GB are free"):
            require_memory(200 * MB, CPU, "this", "")
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)


@pytest.mark.parametrize(
    ("own", "folder", "limit", "use", "cache"),
    [
        ("0::/", ".", "memory.max", "memory.current", "inactive_file"),
        ("0::/slurm/job/step", "slurm/job", "memory.max", "memory.current", "inactive_file"),
        ("4:memory:/docker/abc", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    ],
)
def test_a_control_groups_limit_counts_with_what_it_can_free(tmp_path, monkeypatch, own, folder, limit, use, cache):
    (tmp_path / "slurm/job/step").mkdir(parents=True)
    (tmp_path / "slurm/job/step/memory.max").write_text("max\n")
    (tmp_path / folder).mkdir(exist_ok=True)
    for name, text in ((limit, 100 * MB), (use, 70 * MB), ("memory.stat", f"anon 5\n{cache} {20 * MB}")):
        (tmp_path / folder / name).write_text(f"{text}\n")
    (tmp_path / "own").write_text(f"3:cpu,cpuacct:/\n{own}\n")
    monkeypatch.setattr(memory_limits, "GROUPS", tmp_path)
    monkeypatch.setattr(memory_limits, "OWN_GROUPS", tmp_path / "own")
    assert available_bytes(CPU) == 50 * MB
