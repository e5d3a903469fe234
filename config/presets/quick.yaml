# Changes to paper.yaml that bring every experiment within reach of two CPU cores.

experiments:
  mnist: &mnist
    data: &digits { name: mnist_5k }
    learner: { epochs: 40, predict_every: 4 }
    n: [30, 75, 250]
    supersamples: 4 # At small n, supersamples differ far more than masks do.
    masks: 20
    masks_per_job: 20

  mnist_reseeded: { <<: *mnist, supersamples: 2 }

  mnist_audit: { <<: *mnist, learner: { epochs: 40 }, supersamples: 2 }

  mnist_noisy: { <<: *mnist, n: [75], supersamples: 2, masks: 12 }

  mnist_wide:
    data: *digits
    learner: { epochs: 30, predict_every: 30 }
    n: [30, 75]
    supersamples: 2
    masks: 12

  mnist_sgld: &mnist_sgld
    data: *digits
    learner: { epochs: 20, predict_every: 2, batch_size: 50, sgld: { period: 15, track_runs: 2 } }
    n: [250]
    supersamples: 2
    masks: 20
    masks_per_job: 20

  mnist_langevin: *mnist_sgld

  cifar10:
    learner:
      <<: &resnet { network: resnet18, resize: 64, batch_size: 32, precision: float32 }
      epochs: 4
      lr: 0.002
      schedule: cosine
      augment: false # In four epochs it only slows the fit.
    n: [250, 500, 1000]
    masks: 10
    masks_per_job: 5

  cifar10_sgld:
    learner:
      <<: *resnet
      epochs: 8 # Without momentum it needs more steps, and a rate that falls sooner.
      lr: 0.015
      predict_every: 2
      sgld: { period: 16, track_runs: 2, track_every: 30, track_examples: 20 }
    n: [1000]
    masks: 10
    masks_per_job: 5

  cifar10_probe: { n: [100, 250, 1000] }

  gauss2_separable: &gauss { n: [10, 30, 90], supersamples: 10 }
  gauss2_overlapping: { <<: *gauss, n: [20, 50, 200] }
  gauss10_separable: *gauss
  gauss10_overlapping: { <<: *gauss, n: [10, 30, 100] }

figures:
  fig3c: { n: 250 }
