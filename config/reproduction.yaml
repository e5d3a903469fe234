# The part of the paper preset that is kept in results/reproduction: `make reproduction`.

preset: paper

experiments:
  mnist_audit: { n: [75, 250] }
  mnist_wide: { n: [75, 250, 1000] }
  mnist_langevin: { supersamples: 1 }
