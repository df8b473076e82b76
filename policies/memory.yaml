log_policies:
  - name: CUDA OOM
    pattern: 'CUDA out of memory'
    action: cancel_retries
    when: fatal
    hint: Lower the batch size or sequence length, checkpoint activations, or shard the model.
    examples:
      match: ['torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB']
