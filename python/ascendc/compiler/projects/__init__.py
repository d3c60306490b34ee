"""Builds operator projects: their host code, their aclnn API and their kernels."""
