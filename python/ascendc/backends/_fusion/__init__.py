"""Replaces patterns of ATen ops by single kernels. The modules here import torch's matcher only when they match."""
