"""What builds written for torch_npu import."""
