# Users' own learners of each kind. The runs and stores beside this file are those of fcmi 1.2.
masks: 3
supersamples: 2
experiments:
  plain: &small
    data: { path: table.csv, label: kind, one_hot: [colour] }
    learner: { function: "learners.py:noisy_neighbour", params: { jitter: 0.5 } }
    n: 6
    supersamples_per_job: 2
  package: { <<: *small, learner: { function: lab.model.scaled_neighbour } }
  scored:
    <<: *small
    learner: { estimator: sklearn.ensemble.ExtraTreesClassifier, params: { n_estimators: 3 } }
    scores: true
  weighted:
    <<: *small
    data: { path: counts.npz, label: grade.npy }
    learner: { estimator: sklearn.linear_model.LogisticRegression, params: { class_weight: { 1: 9 } } }
    loss: brier
  grouped:
    <<: *small
    data: { path: people.csv, label: state, text: note, group: patient, ignore: [age, dose, region] }
    learner:
      estimator: sklearn.pipeline.Pipeline
      params:
        steps:
          - [words, { estimator: sklearn.feature_extraction.text.TfidfVectorizer }]
          - [fit, { estimator: sklearn.naive_bayes.MultinomialNB }]
  loop:
    <<: *small
    data: { path: people.csv, label: state, as_frame: true }
    learner: { function: "mine.py:epochs" }
    loss: { function: "mine.py:misses", params: { weight: 0.5 } }
  perceptron:
    <<: *small
    data: { path: table.csv, label: b, ignore: [colour, kind] }
    learner: { module: "networks.py:perceptron", optimizer: sgd, lr: 0.05, epochs: 3 }
    loss: { name: absolute, scale: 4 }
