# For every rule that trains nothing.
channels:
  - conda-forge
dependencies:
  - python >=3.11,<3.15
  - cloudpickle >=3
  - filelock >=3.13
  - jinja2 >=3.1
  - matplotlib-base >=3.9
  - mlxtend >=0.23
  - netcdf4 >=1.7
  - numpy >=2.2
  - openpyxl >=3.1
  - pandas >=2.2
  - pillow >=11
  - pooch >=1.8
  - pyarrow >=16
  - pydantic >=2.9
  - scikit-learn >=1.6
  - scipy >=1.13
  - seaborn-base >=0.13
  - tabulate >=0.9
  - tqdm >=4.66
  - xarray >=2025.1
