# The published protocols of Harutyunyan et al. (2021) and Wang and Mao (2023).

experiments:
  mnist: &mnist
    data: { name: mnist, classes: [4, 9] }
    learner: &cnn
      network: cnn
      mean: 0.456
      std: 0.224
      optimizer: adam
      lr: 1e-3
      batch_size: 128
      epochs: 200
      predict_every: 20
    seeding: fixed
    n: [75, 250, 1000, 4000]
    supersamples: 5
    masks: 30
    masks_per_job: 15

  mnist_wide:
    <<: *mnist
    learner: { <<: *cnn, width: 4 }

  mnist_reseeded:
    <<: *mnist
    seeding: per_run

  # Not from the papers: the same CNN, with the scores that a membership audit needs.
  mnist_audit:
    <<: *mnist
    learner: { <<: *cnn, predict_every: null }
    seeding: per_run
    scores: true

  # Not from the papers: the same CNN on labels of which a share is drawn at random.
  mnist_noisy:
    <<: *mnist
    learner: { <<: *cnn, measures: { norm: fcmi.weight_norm } }
    seeding: per_run
    n: [250]
    supersamples: 3
    sweep: { setting: data.random_labels, values: [0.1, 0.25, 0.5, 1] }

  mnist_sgld: &mnist_sgld
    <<: *mnist
    learner: &cnn_sgld
      <<: *cnn
      optimizer: sgld
      lr: 0.004
      batch_size: 100
      epochs: 40
      predict_every: 4
      sgld: &schedule { noise: published, period: 100, beta_max: 4000, track_every: 20 }
    seeding: per_run
    n: [4000]

  mnist_langevin:
    <<: *mnist_sgld
    learner:
      <<: *cnn_sgld
      sgld: { <<: *schedule, noise: langevin }

  cifar10: &cifar10
    data: { name: cifar10 }
    learner: &resnet
      network: resnet50
      weights: torchvision
      mean: [0.485, 0.456, 0.406]
      std: [0.229, 0.224, 0.225]
      augment: true
      resize: 224
      optimizer: sgd
      lr: 0.01
      momentum: 0.9
      batch_size: 64
      epochs: 40
      precision: tf32 # cuDNN's default, which the authors' runs had.
    n: [1000, 5000, 20000]
    supersamples: 1
    masks: 40
    masks_per_job: 1

  cifar10_sgld:
    <<: *cifar10
    learner:
      <<: *resnet
      optimizer: sgld
      momentum: 0
      epochs: 16
      predict_every: 2
      sgld: { noise: published, period: 300, beta_max: 16000, track_every: 10 }
    n: [20000]

  # Not from the papers: logistic regression on the features of a frozen network.
  cifar10_probe:
    data: { name: cifar10, embed: { model: "hf:microsoft/resnet-18", size: 128 } }
    learner:
      estimator: sklearn.linear_model.LogisticRegression
      params: { C: 0.01, max_iter: 1000 }
    n: [100, 250, 1000, 5000, 20000]
    supersamples: 5
    masks: 30

  # The class separations were not published. These were fitted to the published curves.
  gauss2_separable: &gauss
    data: { gaussian: { classes: 2, separation: 5 } }
    learner: { linear: { lr: 0.01, steps: 500, stop_at: 0.99 } }
    n: [10, 20, 30, 50, 80, 90]
    supersamples: 50
    masks: 100
    masks_per_job: 100
    supersamples_per_job: 50

  gauss2_overlapping:
    <<: *gauss
    data: { gaussian: { classes: 2, separation: 0.1 } }
    n: [20, 30, 50, 80, 100, 200, 300]

  gauss10_separable:
    <<: *gauss
    data: { gaussian: { classes: 10, separation: 10 } }

  gauss10_overlapping:
    <<: *gauss
    data: { gaussian: { classes: 10, separation: 0.1 } }
    n: [10, 20, 30, 50, 80, 100, 200]
