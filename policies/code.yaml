# Mistakes in the program. Errors that one odd sample can cause, such as KeyError, are left to the repeat rule.
# Hydra prints the error of a target as `TypeError('...')`, on a line of its own.
log_policies:
  - name: Syntax error
    pattern: 'SyntaxError: \S|IndentationError: |TabError: |syntax error near unexpected token|syntax error: unexpected end of file'
    unless: 'not a (PNG|TIFF|JPEG) file|broken PNG'
    action: cancel_retries
    when: fatal
    hint: Fix the line shown, or run the Python version that the code was written for.
    examples:
      match: ['SyntaxError: invalid syntax']
      ignore: ['SyntaxWarning: invalid escape sequence', "SyntaxError: broken PNG file (chunk b'')"]

  - name: Undefined name
    pattern: 'NameError: \S|^NameError\(|UnboundLocalError: \S'
    unless: '\wNameError|\bexcept '
    action: cancel_retries
    when: fatal
    hint: Define or import the name.
    examples:
      match: ["NameError: name 'optimzer' is not defined"]
      ignore: ['    except NameError:']

  - name: Missing attribute
    pattern: 'AttributeError: \S|^AttributeError\('
    # A missing value in a sample is None or NaN. protobuf and NumPy print the next two during an import, and go on.
    unless: "'(NoneType|float)' object|'MessageFactory' object|_ARRAY_API not found|in DataLoader worker\
      |\\bexcept |\\wAttributeError"
    action: cancel_retries
    when: fatal
    hint: The code and the installed library disagree. Fix the name, or install the version that the code expects.
    examples:
      match: ["AttributeError: module 'numpy' has no attribute 'float'."]
      ignore: ["AttributeError: 'NoneType' object has no attribute 'shape'"]

  - name: Bad call
    pattern: "TypeError: \\S|^TypeError\\(|NotImplementedError(: \\S|$)|invalid index of a 0-dim tensor\
      |Error: Default process group has not been initialized|Error: Can't (pickle|get) local object|PicklingError: Can't pickle\
      |Error: Can't call numpy\\(\\) on Tensor|view size is not compatible with input tensor|Boolean value of Tensor with more than\
      |jax\\.errors\\.(Tracer\\w+|UnexpectedTracer)Error|Error: cannot pin '|start a new process before the$"
    # What one odd sample causes.
    unless: "'NoneType' object|(not|type) '?NoneType|(for [^|]+:|instances of).*NoneType|'float'|, not float\
      |default_collate|TextEncodeInput|TextInputSequence|expected string or bytes\
      |Cannot handle this data type|in DataLoader worker|\\b(except|raise) "
    action: cancel_retries
    when: fatal
    hint: The call does not fit the function. Fix it, or install the library version that the code expects.
    examples:
      match:
        - "TypeError: Trainer.__init__() got an unexpected keyword argument 'tokenizer'"
        - "TypeError: cannot pickle '_thread.lock' object"
      ignore: ["TypeError: 'NoneType' object is not subscriptable", "TypeError: object of type 'float' has no len()"]

  - name: Autograd error
    pattern: "modified by an inplace operation|Trying to backward through the graph a second time\
      |does not require grad and does not have a grad_fn|Expected to have finished reduction in the prior\
      |Expected to mark a variable ready only once|Attempting to unscale FP16 gradients\
      |Cannot re-initialize CUDA in forked subprocess|grad can be implicitly created only for scalar\
      |a leaf Variable that requires grad is being used|Error: No inf checks were recorded|are unsafe to autocast\
      |appears to not have been used in the graph|not needed when a module doesn't have any parameter"
    action: cancel_retries
    when: fatal
    hint: The training step misuses autograd, DDP or CUDA. The message names the remedy.
    examples:
      match: ['RuntimeError: Expected to have finished reduction in the prior iteration before starting a new one.']
      ignore: ['Warning: find_unused_parameters=True was specified in DDP constructor']
