# What fcmi 1.1 added to studies. The runs and stores beside this file are that release's.
masks: 3
supersamples: 2
experiments:
  tree: &small
    data: { path: numbers.npz }
    learner: { estimator: sklearn.tree.DecisionTreeClassifier }
    n: 6
    supersamples_per_job: 2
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
  module:
    <<: *small
    learner: { module: torch.nn.Linear, params: { in_features: 3, out_features: 2 }, optimizer: adamw, warmup: 2, epochs: 2 }
