# The grids of the paper's Sec. V-A3. Its Jaccard grid ends in 1, which removes nearly every edge; we read 0.1.
grids:
  jaccard:
    cleaner:
      threshold: [0.01, 0.02, 0.03, 0.04, 0.05, 0.1]
  svd:
    cleaner:
      rank: [5, 10, 15, 50, 100, 200]
  rgcn:
    hidden: [16, 32, 64, 128]
  gnat:
    k_t: [0, 1, 2]
    k_f: [0, 5, 10, 15, 20]
    k_e: [0, 5, 10, 15, 20]
