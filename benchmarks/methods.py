"""Every method with its defaults, without Hydra."""

from functools import partial

from torch_geometric.nn import GraphSAGE

from graphsiege.attacks.adaptive.attacker import Adaptive
from graphsiege.attacks.auto import Auto
from graphsiege.attacks.cluster_meta import ClusterMeta
from graphsiege.attacks.dice import Dice
from graphsiege.attacks.gf_attack import GfAttack
from graphsiege.attacks.infmax import InfMax
from graphsiege.attacks.inject import Inject
from graphsiege.attacks.label_flip import LabelFlip
from graphsiege.attacks.meta_approx import MetaApprox
from graphsiege.attacks.metattack import Metattack
from graphsiege.attacks.minmax import MinMax
from graphsiege.attacks.nettack import Nettack
from graphsiege.attacks.peega import Peega
from graphsiege.attacks.peega_parallel import PeegaParallel
from graphsiege.attacks.pgd import Pgd
from graphsiege.attacks.probe import Probe
from graphsiege.attacks.random import RandomFlips
from graphsiege.attacks.rbcd import Grbcd, Prbcd
from graphsiege.attacks.rl.rewatt import ReWatt
from graphsiege.attacks.rl.rl_s2v import RlS2v
from graphsiege.attacks.rwcs import Rwcs
from graphsiege.attacks.shift import Shift
from graphsiege.attacks.white_box import WhiteBox
from graphsiege.data.npz import Heterophilous, Npz, PublicNpz
from graphsiege.data.synthetic import Synthetic
from graphsiege.data.text_archive import PublicArchive
from graphsiege.defenses.custom import Custom
from graphsiege.defenses.edge_free import EdgeFree
from graphsiege.defenses.gat import Gat
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnat import Gnat
from graphsiege.defenses.gnat_plus import GnatPlus
from graphsiege.defenses.gnnguard import GnnGuard
from graphsiege.defenses.gprgnn import GprGnn
from graphsiege.defenses.grand import Grand
from graphsiege.defenses.jaccard import Jaccard
from graphsiege.defenses.mlp import Mlp
from graphsiege.defenses.prognn import ProGnn
from graphsiege.defenses.rgcn import Rgcn
from graphsiege.defenses.rung import Rung
from graphsiege.defenses.simpgcn import SimPGcn
from graphsiege.defenses.soft_median import SoftMedian
from graphsiege.defenses.stable import Stable
from graphsiege.defenses.svd import Svd

ATTACKERS = {
    "peega": Peega(),
    "metattack": Metattack(),
    "meta_approx": MetaApprox(),
    "pgd": Pgd(),
    "minmax": MinMax(),
    "gf_attack": GfAttack(),
    "random": RandomFlips(),
    "dice": Dice(),
    "prbcd": Prbcd(),
    "grbcd": Grbcd(),
    "peega_parallel": PeegaParallel(),
    "cluster_meta": ClusterMeta(),
    "adaptive": Adaptive(),
    "probe": Probe(),
    "white_box": WhiteBox(),
    "auto": Auto(),
    "nettack": Nettack(),
    "rwcs": Rwcs(),
    "infmax": InfMax(),
    "rl_s2v": RlS2v(),
    "rewatt": ReWatt(),
    "inject": Inject(),
    "shift": Shift(),
    "label_flip": LabelFlip(),
}
DEFENDERS = {
    "gcn": Gcn(),
    "gnat": Gnat(),
    "gnat_plus": GnatPlus(),
    "mlp": Mlp(),
    "gat": Gat(),
    "jaccard": Gcn(cleaner=Jaccard()),
    "svd": Gcn(cleaner=Svd()),
    "rgcn": Rgcn(),
    "simpgcn": SimPGcn(),
    "prognn": ProGnn(),
    "gnnguard": GnnGuard(),
    "soft_median": SoftMedian(),
    "stable": Stable(),
    "rung": Rung(),
    "grand": Grand(),
    "gprgnn": GprGnn(),
    "edge_free": EdgeFree(),
    "graphsage": Custom(model=partial(GraphSAGE, hidden_channels=32, num_layers=2, dropout=0.5), patience=30),
}


def public(name, split_seed=None):
    """From $GRAPHSIEGE_DATA_DIR, or downloaded."""
    if name in ("flickr", "blogcatalog"):
        return PublicArchive(file=f"{name}.zip").load(None, split_seed)
    if name in ("actor", "chameleon_filtered", "tolokers"):
        return Heterophilous(file=f"{name}.npz").load(None, split_seed)
    return PublicNpz(file=f"{name}.npz", split_file=f"{name}_prognn_splits.json").load(None, split_seed)


def any_graph(name, **generator):
    """A public graph, the path of an .npz file, or a number of nodes to generate."""
    if name.isdigit():
        return Synthetic(num_nodes=name, **generator).load()
    return Npz(path=name).load() if name.endswith(".npz") else public(name)
