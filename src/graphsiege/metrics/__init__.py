"""How good class scores are. Each metric is one file here and one in `conf/metric/`."""
