# Tensors that do not fit the operation.
log_policies:
  - name: Shape mismatch
    pattern: "shapes cannot be multiplied|must match the size of tensor|is invalid for input of size|Sizes of tensors must match\
      |Error: size mismatch, |to match target batch_size|must be the same as input size|channels, but got \\d+ channels instead\
      |Error: Dimension out of range|must match the existing size|Incompatible shapes(:| for)|incompatible shapes for broadcasting\
      |Dimensions must be equal, but|is incompatible with (the )?layer|ValueError: Shapes .* are incompatible\
      |could not be broadcast together|requires contracting dimensions to have|Error: Given normalized_shape=\
      |mat1 dim 1 must match mat2 dim 0|Error: Expected .*-dimensional input for|ScopeParamShapeError:\
      |ValueError: Using a target size|stack expects each tensor to be equal size\
      |logits and labels must (be broadcastable|have the same)|Matrix size-incompatible|Input to reshape is a tensor with\
      |Error: cannot reshape array of|EinopsError: |Error: The shape of the mask|\\(batched\\) input to conv|Error: Given groups=\\d+, weight of size\
      |Error: Expected size for first two dimensions|Error: Expected target size|Error: 0D or 1D target tensor expected\
      |RuntimeError: .*(shape mismatch|size mismatch|doesn't match the broadcast shape|must have (the )?same number of dimensions)\
      |Error: (Expected|expected) \\dD (or \\dD )?(input|tensor)|must be equal to input_size|Error: Expected hidden(\\[\\d\\])? size\
      |Error: running_mean should contain|Error: Attention (mask|weights) should be of size|Error: split_with_sizes expects\
      |Error: permute\\(|number of dims don't match in permute|Error: einsum\\(\\)|IndexError: too many indices for tensor\
      |Error: was expecting embedding dimension|Error: Input \\d+ of layer .* is incompatible|Error: Shape must be rank\
      |Error: Arguments `target` and `output` must have|Error: weight tensor should be defined|Error: multi-target not supported"
    action: cancel_retries
    when: fatal
    hint: Compare the shapes in the message with the model's configuration and the data.
    examples:
      match:
        - 'RuntimeError: mat1 and mat2 shapes cannot be multiplied (32x512 and 768x10)'
        - "RuntimeError: shape '[8, 12, 64]' is invalid for input of size 4096"
      ignore: ['UserWarning: Using a target size (torch.Size([8])) that is different to the input size']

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
