"""Of upstream's contributions, only `transfer_to_npu`."""
