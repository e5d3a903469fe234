channels:
  - conda-forge
  - nodefaults
dependencies:
  - graphviz
