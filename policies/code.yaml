# Mistakes in the program. Errors that one odd sample can cause, such as KeyError, are left to the repeat rule.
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
    pattern: 'NameError: name ''\w+'' is not defined'
    action: cancel_retries
    when: fatal
    hint: Define or import the name.
    examples:
      match: ["NameError: name 'optimzer' is not defined"]
      ignore: ['    except NameError:']

  - name: Missing attribute
    pattern: 'AttributeError: .*(has no attribute|was removed in)'
    # protobuf prints the second as TensorFlow starts, and goes on.
    unless: "'NoneType' object|'MessageFactory' object"
    action: cancel_retries
    when: fatal
    hint: The code and the installed library disagree. Fix the name, or install the version that the code expects.
    examples:
      match: ["AttributeError: module 'numpy' has no attribute 'float'."]
      ignore: ["AttributeError: 'NoneType' object has no attribute 'shape'"]

  - name: Bad call
    pattern: "TypeError: .*(got an unexpected keyword argument|got multiple values for|missing \\d+ required (positional|keyword-only)\
      |takes .* positional arguments? but \\d|received an invalid combination of arguments|Can't instantiate abstract class)\
      |TypeError: .*( must be (an? |\\w+, not )|object is not (callable|subscriptable)|is not JSON serializable)\
      |NotImplementedError: \\w|invalid index of a 0-dim tensor\
      |TypeError: (unsupported operand type|.* not supported between instances of|can only concatenate)\
      |^TypeError\\(.*got an unexpected keyword argument|Error: Default process group has not been initialized"
    unless: 'NoneType|\bexcept '
    action: cancel_retries
    when: fatal
    hint: The call does not fit the function. Fix it, or install the library version that the code expects.
    examples:
      match: ["TypeError: Trainer.__init__() got an unexpected keyword argument 'tokenizer'"]
      ignore: ["TypeError: 'NoneType' object is not subscriptable"]

  - name: Autograd error
    pattern: "modified by an inplace operation|Trying to backward through the graph a second time\
      |does not require grad and does not have a grad_fn|Expected to have finished reduction in the prior iteration\
      |Expected to mark a variable ready only once|Attempting to unscale FP16 gradients\
      |Cannot re-initialize CUDA in forked subprocess|grad can be implicitly created only for scalar"
    action: cancel_retries
    when: fatal
    hint: The training step misuses autograd, DDP or CUDA. The message names the remedy.
    examples:
      match: ['RuntimeError: Expected to have finished reduction in the prior iteration before starting a new one.']
      ignore: ['Warning: find_unused_parameters=True was specified in DDP constructor']
