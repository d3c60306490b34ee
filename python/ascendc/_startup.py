"""Brings the npu device up, for the layers above `npu`."""

from ascendc import engines


def bring_up() -> None:
    """Makes `torch.npu` exist. On the ascend engine it is torch_npu's, and the SDK registers nothing."""
    engine = engines.current()
    if engine.owns_device:
        import ascendc.npu  # noqa: F401
    else:
        engine.check_requirements()
