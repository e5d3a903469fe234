masks: 3
supersamples: 2
experiments:
  reader: &reader
    data: { path: table.csv, label: "y" }
    learner: { function: "mine.py:learn" }
    n: 6
  tree:
    <<: *reader
    learner: { estimator: sklearn.tree.DecisionTreeClassifier }
figures:
  tree: { experiment: tree, curves: [gap] }
