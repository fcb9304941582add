defaults: [gcn, /cleaner/jaccard, _self_]
