defaults: [gcn, /cleaner/svd, _self_]
