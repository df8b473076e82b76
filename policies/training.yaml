# Failures that may be the data, the code or the hardware. The repeat rule decides.
log_policies:
  - name: NaN loss
    pattern: "[Ll]oss is (nan|NaN)|NaN loss during|found NaN in local|Unexpected result nan|returned nan values in its\
      |loss scale already at minimum|Minimum loss scale reached|Model diverged with loss = NaN|probability tensor contains either"
    hint: Training diverged. Lower the learning rate, clip gradients or use bf16, and resume from an earlier checkpoint.
    examples:
      match: ['Loss is nan, stopping training']
      ignore: ['[deepspeed] OVERFLOW! Rank 0 Skipping step. Attempted loss scale: 65536, reducing to 32768']

  - name: Crash
    pattern: 'Segmentation fault|Illegal instruction +\(core dumped\)|double free or corruption'
    hint: Native code crashed. Set PYTHONFAULTHANDLER=1 to see where.
    examples:
      match: ['Fatal Python error: Segmentation fault']
      ignore: ['core file size          (blocks, -c) 0']

  - name: NCCL error
    pattern: 'ncclUnhandledCudaError: |ncclSystemError: |ncclInternalError: |ncclInvalidUsage: '
    hint: Rerun with NCCL_DEBUG=WARN and read the first warning on any rank.
    examples:
      match: ['ncclSystemError: System call (e.g. socket, malloc) or external library call failed or device error.']
      ignore: ['NCCL INFO Init COMPLETE']
