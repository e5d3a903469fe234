# For training with device=cuda: training.yaml with a CUDA build of PyTorch. To create this on a
# login node without a GPU, set CONDA_OVERRIDE_CUDA to the compute nodes' CUDA version.
channels:
  - conda-forge
dependencies:
  - python >=3.11,<3.15
  - cloudpickle >=3
  - filelock >=3.13
  - huggingface_hub >=0.30
  - netcdf4 >=1.7
  - numpy >=2.2
  - pandas >=2.2
  - pillow >=11
  - pooch >=1.8
  - pyarrow >=16
  - pytorch >=2.11 cuda*
  - safetensors >=0.4
  - scikit-learn >=1.6
  - torchvision >=0.26
  - tqdm >=4.66
  - transformers >=4.56
  - xarray >=2025.1
