import torch


def test_adding_a_float_zero_takes_an_unsigned_integer_as_signed(build, launch):
    kernels = build("""
        __global__ void convert(float* out, int16_t row, uint32_t size) {
          out[0] = row - size / 2 + 0.0f;
          out[1] = size + 0.f;
          out[2] = (uint64_t{size} << 30) + 0.0f;
          out[3] = out[1] + 0.0f * size;
          out[4] = + 0.0f;
          out[5] = block_num + 0.0f;
        }
    """)
    assert launch(kernels.convert, torch.ones(6), 0, 3)[0].tolist() == [-1, 3, 3 << 30, 3, 0, 1]
