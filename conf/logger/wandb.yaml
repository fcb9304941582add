mode: offline # online needs `wandb login`
project: graphsiege
entity: null
