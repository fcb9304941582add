value: 0.2
