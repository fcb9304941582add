defaults: [rwcs, _self_]

greedy_corrected: true
