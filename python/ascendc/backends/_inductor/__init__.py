"""Inductor on the npu. A graph is lowered as if it were on the backing device, and its code runs on npu tensors.

So Inductor's own generators write the kernels, while memory, ATen calls, custom ops and random numbers stay the npu's.
This package is where Inductor's private APIs are reached.
"""
