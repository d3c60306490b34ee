"""What tests written for torch_npu import."""
