"""Inductor on the npu. A graph is lowered as if it were on the backing device, and its code runs on npu tensors.

The backing device is the CPU or GPU that holds the npu's memory. Inductor's own generators write the kernels for it,
while allocations, ATen calls, custom ops and random numbers go through the npu. It uses private Inductor APIs.
"""
