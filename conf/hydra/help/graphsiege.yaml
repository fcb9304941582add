app_name: graphsiege
header: ""
footer: ""
template: |
  graphsiege: how badly can a graph neural network be attacked, and what defends it?

  One job:        graphsiege dataset=cora attacker=peega defender=gnat rate=0.1
  A sweep:        graphsiege -m attacker=peega,metattack rate=0.05,0.1
  A paper table:  graphsiege -m experiment=table4
  Your own graph: graphsiege -m experiment=audit dataset=csv dataset.edges=edges.csv dataset.nodes=nodes.csv

  == Options (group=option) ==

  $APP_CONFIG_GROUPS
  == Settings (name=value) ==

  A method's own settings are listed by --cfg job, as in: graphsiege attacker=metattack --cfg job

  $CONFIG
