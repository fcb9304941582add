defaults: [nettack, _self_]

select: degree
min_degree: 11
