# Every kind of learner and of data. The runs and stores beside this file are those of fcmi 1.0.
masks: 3
supersamples: 2
experiments:
  plain: &small
    data: { path: table.csv, label: kind, one_hot: [colour] }
    learner: { function: "learners.py:noisy_neighbour", params: { jitter: 0.5 } }
    n: 6
    supersamples_per_job: 2
  fixed: { <<: *small, seeding: fixed, seed: 3 }
  package: { <<: *small, learner: { function: lab.model.scaled_neighbour } }
  pipeline:
    <<: *small
    learner:
      estimator: sklearn.pipeline.Pipeline
      params:
        steps:
          - [scale, { estimator: sklearn.preprocessing.StandardScaler }]
          - [fit, { estimator: sklearn.ensemble.ExtraTreesClassifier, params: { n_estimators: 3 } }]
    data: { path: table.csv, label: kind, ignore: [colour], label_noise: 0.2, classes: [c, a] }
    loss: brier
  perceptron:
    <<: *small
    data: { path: table.csv, label: b, ignore: [colour, kind] }
    learner: { module: "networks.py:perceptron", optimizer: sgd, lr: 0.05, epochs: 3 }
    loss: { name: absolute, scale: 4 }
  cnn:
    <<: *small
    data: { name: mnist_5k, classes: [4, 9] }
    learner: { network: cnn, optimizer: sgld, epochs: 2, predict_every: 1 }
  resnet:
    <<: *small
    data: { path: images.npz }
    learner: { network: resnet18, optimizer: sgd, epochs: 1, augment: true }
  softmax:
    <<: *small
    data: { gaussian: { classes: 3, separation: 1 } }
    learner: { linear: { steps: 20 } }
