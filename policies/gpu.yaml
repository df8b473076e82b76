log_policies:
  - name: ECC Error
    pattern: 'uncorrectable ECC error encountered'
    action: exclude_node
    hint: The GPU's memory is faulty. Reset the GPU, and replace it if the error returns.
    examples:
      match: ['RuntimeError: CUDA error: uncorrectable ECC error encountered']
