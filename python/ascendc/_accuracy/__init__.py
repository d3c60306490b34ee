"""The accuracy check, which compares generated kernels, declared ops and fusions with plain PyTorch."""
