channels:
  - conda-forge
dependencies:
  - graphviz
