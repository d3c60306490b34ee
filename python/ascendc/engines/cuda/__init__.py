"""The cuda engine: npu tensors live on an NVIDIA GPU, and kernels run there."""
