# The part of the paper preset that two CPU cores can do in an afternoon: `make reproduction`.

preset: paper

experiments:
  mnist_reseeded: { n: [75, 250] }
  mnist_audit: { n: [75, 250], supersamples: 2 }
  mnist_wide: { n: [75], supersamples: 1 }
  mnist_langevin: { supersamples: 1 }
