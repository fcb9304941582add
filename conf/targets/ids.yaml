defaults: [nettack, _self_]

select: ids
ids: ??? # a list of node IDs, or a file of them
