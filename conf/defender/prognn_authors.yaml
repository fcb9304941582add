# The authors' schedule for attacked graphs: many small steps on the graph. `prognn` takes few large ones.
defaults: [prognn, _self_]

graph_lr: 0.01
inner_steps: 2
lr: 0.0005
epochs: 1000
patience: null
