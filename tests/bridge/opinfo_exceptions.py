"""The OpInfo entries that the npu does not run or does not capture, each with its reason."""


def _by_entry(reasons):
    return {entry: reason for reason, entries in reasons.items() for entry in entries.split()}


NOT_EAGER = _by_entry(
    {
        "the npu has no sparse tensors": "to_sparse sparse.sampled_addmm sparse.mm.reduce",
        "torch wants the indices on the CPU, for every device": "tensor_split",
    }
)

# At least one sample of each is refused at capture, with the runtime's error. Those that are not must replay right.
NOT_CAPTURABLE = _by_entry(
    {
        "returns a Python value": "item allclose equal",
        "the result's shape depends on values": """
            argwhere combinations masked_select nonzero repeat_interleave unique unique_consecutive
            linalg.lstsq linalg.lstsq.grad_oriented nn.functional.ctc_loss
        """,
        "assigns several values through a boolean mask": "index_put",
        "reads a size or a bound from a tensor": "linspace.tensor_overload logspace.tensor_overload narrow",
        "checks its input's values on the host": "corrcoef cov nn.functional.gaussian_nll_loss",
        "reads LAPACK's status on the host (the _ex forms do not)": """
            linalg.cholesky linalg.inv linalg.ldl_factor linalg.lu_factor linalg.matrix_power linalg.solve
            linalg.tensorinv linalg.tensorsolve
        """,
        "builds a tensor from Python values, which is a blocking copy": """
            __getitem__
            masked.amax masked.amin masked.argmax masked.argmin masked.cumprod masked.cumsum masked.log_softmax
            masked.logaddexp masked.logsumexp masked.mean masked.median masked.norm masked.prod masked.softmax
            masked.softmin masked.std masked.sum masked.var
            signal.windows.blackman signal.windows.general_cosine signal.windows.general_hamming
            signal.windows.hamming signal.windows.hann signal.windows.kaiser signal.windows.nuttall
        """,
    }
)

# What the cuda engine adds to those, since it runs torch's CUDA kernels.
NOT_EAGER_ON_CUDA = _by_entry(
    {
        "torch has no CUDA kernel": "histogram histogramdd",
        "the samples ask for a driver that only the CPU has": "linalg.lstsq linalg.lstsq.grad_oriented",
    }
)
NOT_CAPTURABLE_ON_CUDA = _by_entry(
    {
        "the kernel reads a value on the host": "_segment_reduce.lengths histc index_fill isin masked_fill normal",
        "the kernel copies a table from the host": "_chunk_cat matrix_exp",
        "the solver reads its status or sizes its work on the host": """
            cholesky lu norm.nuc pca_lowrank pinverse svd_lowrank
            linalg.cond linalg.eig linalg.eigh linalg.eigvals linalg.eigvalsh linalg.householder_product
            linalg.ldl_factor linalg.ldl_factor_ex linalg.ldl_solve linalg.lu linalg.lu_factor linalg.lu_factor_ex
            linalg.matrix_norm linalg.matrix_rank linalg.matrix_rank.hermitian linalg.pinv linalg.pinv.hermitian
            linalg.pinv.singular linalg.svdvals
        """,
    }
)
