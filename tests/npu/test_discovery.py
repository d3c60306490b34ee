"""Libraries that look for torch_npu find the device."""

import pytest

from support import run_python


@pytest.mark.slow
def test_hugging_face_uses_a_device_that_came_up_after_it_had_looked(tmp_path):
    code = """
        import torch, transformers, accelerate.utils
        from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments
        assert not transformers.is_torch_npu_available() and not accelerate.utils.is_npu_available()
        import ascendc.npu

        sizes = dict(vocab_size=8, hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2)
        model, tokens = LlamaForCausalLM(LlamaConfig(**sizes)), torch.arange(4)
        before = model.lm_head.weight.detach().clone()
        settings = TrainingArguments("out", max_steps=1, report_to=[])
        Trainer(model, settings, train_dataset=[{"input_ids": tokens, "labels": tokens}]).train()
        assert model.device.type == "npu" and not torch.equal(model.lm_head.weight.cpu(), before)
        assert LlamaForCausalLM.from_pretrained("out/checkpoint-1", device_map="auto").device.type == "npu"
    """
    run_python(code, cwd=tmp_path, HF_HUB_OFFLINE="1")
