# Tensors that do not fit the operation.
log_policies:
  - name: Shape mismatch
    # The first two branches take any exception that speaks of a size and of what it should have been, in either order.
    pattern: "(RuntimeError|ValueError|ArgumentError|IndexError|AssertionError): (.*\\W)?\
      (([Ss]izes?|[Ss]hapes?|[Dd]im(s|ensions?|ensional)?|channels?)\\b.*(must|should|mismatch|match|but got|invalid|incompatible|out of range)\
      |([Ee]xpect(s|ed|ing)|must|[Mm]ismatch(ed)?|[Ii]n(valid|compatible|consistent))\\b.*(size|shape|\\bdim|\\b\\dD |channel))\
      |shapes cannot be multiplied|must match the size of tensor|is invalid for input of size|Incompatible shapes(:| for)\
      |Dimensions must be equal, but|is incompatible with (the )?layer|could not be broadcast together|ScopeParamShapeError:\
      |logits and labels must (be broadcastable|have the same)|Matrix size-incompatible|Input to reshape is a tensor with\
      |Error: cannot reshape array of|EinopsError: |Error: running_mean should contain|Error: einsum\\(\\)\
      |IndexError: too many indices for tensor|Error: weight tensor should be defined|Error: multi-target not supported\
      |ValueError: Using a target size|Error: Calculated padded input size"
    # Other sizes, other policies' errors, and what an empty or diverged batch causes.
    unless: "(?i)memory|alloc|bytes|\\bfile|download|buffer|nccl|gloo|collective|time(d )?out|world.size|divisible|multiple of|checkpoint\
      |state.dict|batch related|invalid values|\\bnan\\b|non-zero size|0 elements|empty|image|DataLoader worker"
    action: cancel_retries
    when: fatal
    hint: Compare the shapes in the message with the model's configuration and the data.
    examples:
      match:
        - 'RuntimeError: mat1 and mat2 shapes cannot be multiplied (32x512 and 768x10)'
        - "RuntimeError: shape '[8, 12, 64]' is invalid for input of size 4096"
        - 'RuntimeError: Expected tensor to have size 400 at dimension 1, but got size 4'
      ignore:
        - 'UserWarning: Using a target size (torch.Size([8])) that is different to the input size'
        - 'ValueError: Expected parameter loc (Tensor of shape (1, 2)) to satisfy the constraint Real(), but found invalid values:'
        - 'RuntimeError: Detected mismatch between collectives on ranks. Tensor shapes: [8] vs [4]'

  - name: Type or device mismatch
    pattern: "Expected all tensors to be on the same device|[Ee]xpected scalar type \\w+ but found|must have the same dtype, but got\
      |to have the same dtype, but got|Input type \\(.*\\) and (weight|bias) type|\" not implemented for '\\w+'\
      |Error: Found dtype \\w+ but expected|Expected object of (scalar type|device type|backend)\
      |Error: Expected tensor for argument #\\d|can't be cast to the desired output type|indices should be either on cpu or\
      |Error: expected (self and mask|device|dtype) |Error: Expected query, key, and value to have|FlashAttention only support fp16\
      |Error: Expected a '\\w+' device type for generator|Error: module must have its parameters and buffers on\
      |Error: Tensors must be (CUDA and dense|contiguous)|No backend type associated with device type|flatten tensors with uniform"
    action: cancel_retries
    when: fatal
    hint: Move the tensors to one device and cast them to one type.
    examples:
      match:
        - 'RuntimeError: Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!'
      ignore: ['Using dtype torch.bfloat16 on device cuda:0']

  - name: Index out of range
    pattern: "device-side assert triggered|CUDA_ERROR_ASSERT\\b|, thread: \\[[\\d,]+\\] Assertion .* failed\
      |IndexError: index out of range in self|IndexError: Target -?\\d+ is out of bounds|Device-side assertion .* failed\
      |Assertion .cur_target >= 0 && |Received a label value of -?\\d+ which is outside|Error: Class values must be smaller than"
    unless: 'probability tensor contains|input_val >= (zero|0)|input >= 0\. &&'
    action: cancel_retries
    when: fatal
    hint: A token id, label or index is out of range. Check the vocabulary size and class count; CUDA_LAUNCH_BLOCKING=1 shows where.
    examples:
      match:
        - 'RuntimeError: CUDA error: device-side assert triggered'
        - 'Indexing.cu:1146: indexSelectLargeIndex: block: [6,0,0], thread: [9,0,0] Assertion `srcIndex < srcSelectDimSize` failed.'
      ignore: ['Compile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.']
