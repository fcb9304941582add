_target_: graphsiege.data.synthetic.Synthetic
