defaults: [nettack, _self_]

select: degree
