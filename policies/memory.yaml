# Running out of memory. A device's limit is met again on every retry; the host's depends on its other tenants.
log_policies:
  - name: CUDA OOM
    pattern: "CUDA out of memory|CUDA (runtime |driver )?[Ee]rror:? out of memory|cuda runtime error \\(2\\) ?: out of memory\
      |Cuda failure (2 )?'out of memory'|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|Error \\[CUDA\\]: out of memory\
      |CUBLAS_STATUS_ALLOC_FAILED|CUDNN_STATUS_ALLOC_FAILED|OutOfMemoryError: (Allocation on device|Out of memory allocating)\
      |ResourceExhaustedError: +Out of memory error on GPU\
      |cudaMalloc\\w* failed: out of memory|CUDA failure 2: out of memory|No executable batch size found, reached zero\
      |bad_alloc: out_of_memory: CUDA|Check failed: error == cudaSuccess \\(2 vs|cudaMalloc retry failed\
      |(RuntimeError|MemoryError): .*(CUDA|cuda|GPU|gpu).*[:(] ?out of memory"
    # TensorFlow, XLA and batch size finders ask for less and go on.
    unless: '[Ff]ailed to alloc(ate)? .* (from device|on host)|cudaGetDeviceCount|cuInit|HIP |could not allocate pinned host|out of memory.* Trying |^\W*[Cc]aught |atch.size (reduced|decreased|halved)'
    action: cancel_retries
    when: fatal
    hint: &shrink Lower the batch size or sequence length, checkpoint activations, or shard the model over more devices.
    examples:
      match:
        - 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB'
        - 'RuntimeError: CUDA error: out of memory'
        - 'cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 8,000,000,000 bytes'
      ignore: ['failed to allocate 7.81G (8387559424 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY: out of memory']

  - name: HIP OOM
    pattern: 'HIP out of memory|HIP error: out of memory|hipErrorOutOfMemory'
    action: cancel_retries
    when: fatal
    hint: *shrink
    examples:
      match: ['torch.OutOfMemoryError: HIP out of memory. Tried to allocate 124.00 MiB.']
      ignore: ['PYTORCH_HIP_ALLOC_CONF=expandable_segments:True']

  - name: XLA OOM
    pattern: "(RESOURCE_EXHAUSTED|Resource exhausted): .*([Oo]ut of memory|Error allocating device buffer|Failed to allocate\
      |Attempting to (allocate|reserve)|would exceed memory)|Ran out of memory in memory space\
      |RESOURCE_EXHAUSTED: .*(Error loading program|exceeds? .*memory)|Total hbm usage >= |Aborting compilation early because it's unlikely to have enough memory"
    unless: 'CUDA_ERROR_OUT_OF_MEMORY|ResourceExhaustedError'
    action: cancel_retries
    when: fatal
    hint: *shrink
    examples:
      match: ['XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8589934592 bytes.']
      ignore: ["RESOURCE_EXHAUSTED: Quota exceeded for quota metric 'Read requests'"]

  - name: TensorFlow OOM
    pattern: "OOM when allocating tensor|errors_impl\\.ResourceExhaustedError\
      |ResourceExhaustedError.*(Graph execution error|failed to allocate memory|Out of memory while)\
      |Dst tensor is not initialized"
    unless: '[Qq]uota|Too many open files|No space left|larger than max'
    action: cancel_retries
    when: fatal
    hint: *shrink
    examples:
      match: ['tensorflow.python.framework.errors_impl.ResourceExhaustedError: OOM when allocating tensor with shape[64,512]']
      ignore: ['Allocator (GPU_0_bfc) ran out of memory trying to allocate 2.1GiB. The caller indicates that this is not a failure']

  - name: Accelerator OOM
    pattern: 'XPU out of memory|NPU out of memory|MPS backend out of memory|PT_DEVMEM Allocation failed'
    action: cancel_retries
    when: fatal
    hint: *shrink
    examples:
      match: ['torch.OutOfMemoryError: XPU out of memory. Tried to allocate 2.00 GiB']
      ignore: ['XPU available: False, using: 0 XPUs']

  - name: KV cache too small
    pattern: "tokens that can be stored in KV cache|No available memory for the cache blocks\
      |larger than the available KV cache memory|Not enough memory\\. Please try to increase --mem-fraction-static"
    action: cancel_retries
    when: fatal
    hint: Lower the maximum model length, or give the engine a larger share of GPU memory or more GPUs.
    examples:
      match: ['ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_utilization`']
      ignore: ['GPU KV cache size: 412,000 tokens']

  - name: Host OOM
    pattern: "oom[-_]kill events?|ut of memory: Kill(ed)? process|task \\d+: Out Of Memory|OOMKilled|Exceeded job memory limit\
      |DefaultCPUAllocator: (can't allocate|not enough) memory|\\[Errno 12\\] Cannot allocate memory|ArrayMemoryError\
      |is killed by signal: Killed|the node running low on memory"
    hint: The host or the job's cgroup ran out of memory. Ask for more, or use fewer data loader workers.
    examples:
      match:
        - 'slurmstepd: error: Detected 1 oom_kill event in StepId=191.0.'
        - 'Memory cgroup out of memory: Killed process 4121 (python)'
      ignore: ['oom_kill_disable 0']

  - name: Shared memory
    pattern: "insufficient shared memory|out of shared memory|is killed by signal: Bus error|unable to write to file </torch_\
      |unable to (open|allocate) shared memory|Error while (creating|attaching to) shared memory segment|failed to extend /dev/shm/"
    hint: /dev/shm is too small. Raise --shm-size or mount a memory-backed volume there, or use fewer data loader workers.
    examples:
      match: ['ERROR: Unexpected bus error encountered in worker. This might be caused by insufficient shared memory (shm).']
      ignore: ['resource_tracker: There appear to be 2 leaked shared_memory objects to clean up at shutdown']
