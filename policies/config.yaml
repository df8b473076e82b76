# Arguments and settings that the program refuses.
log_policies:
  - name: Bad arguments
    pattern: "error: the following arguments are required|error: Parser key \"\
      |: error: argument \\S+: |: error: ambiguous option\
      |: error: one of the arguments\
      |error: unrecognized arguments|error: no such option|Error: No such (option|command)|Error: Missing (option|argument)\\b\
      |Error: Got unexpected extra argument|not used by the HfArgumentParser|FATAL Flags parsing error\
      |UnrecognizedFlagError: |IllegalFlagValueError: |ERROR: Could not consume arg\
      |error: argument -\\S+: |Error: Invalid value for ['\"]|Error: Option '\\S+' requires|: error: Validation failed\
      |ERROR: (The function received no value for|Missing required flags)|ERROR: [Uu]nknown command line flag\
      |╭─ (Error ─|Unrecognized (options|arguments) |Required options |Parsing error |Value error )\
      |Some keys are not used by the HfArg\
      |(sbatch|srun|python[\\d.]*): (unrecognized|invalid) option"
    action: cancel_retries
    when: fatal
    hint: Fix the command line; the program's --help lists what it takes.
    examples:
      match:
        - 'train.py: error: unrecognized arguments: --lr-decay 0.1'
        - "train.py: error: argument --epochs: invalid int value: 'ten'"
      ignore: ['usage: train.py [-h] [--epochs EPOCHS]']

  - name: Hydra config
    pattern: "Could not override '|Could not append to config|Key '[^']*' is not in struct|Key '[^']*' not in '|MissingConfigException\
      |omegaconf\\.errors\\.\\w+: |hydra\\.errors\\.(ConfigComposition|OverrideParse)Exception|Missing mandatory value:\
      |Cannot find primary config|Error parsing override|Error locating target|LexerNoViableAltException\
      |In '[^']*': Could not (find|load) '|You must specify '\\S+', e\\.g|mismatched input '.*' expecting|no viable alternative at input\
      |missing EQUAL at '|extraneous input '.*' expecting|Config group override must be|Error merging (override|'\\S+' with)\
      |Could not delete from config|Interpolation key '[^']*' not found|Primary config (directory|module) .*not found\
      |' of type '\\w+' could not be converted to|Unsupported interpolation type"
    action: cancel_retries
    when: fatal
    hint: Fix the override or the config file. A new key needs a + before it.
    examples:
      match: ["Could not override 'engine'.", "omegaconf.errors.ConfigAttributeError: Key 'lr' is not in struct"]
      ignore: ["Error executing job with overrides: ['trainer.devices=8']"]

  - name: Invalid config
    pattern: "MisconfigurationException: |DeepSpeedConfigError: |Check batch related parameters|Please correct the following DeepSpeed config\
      |validation errors? for \\w*(Config|Settings|Args|Arguments|Options|Params)\\b|yaml\\.(scanner|parser|constructor|composer)\\.\\w+Error\
      |TOMLDecodeError: |Non-existent config key|ValueError: Unrecognized (configuration class|model in)\
      |but Transformers does not recognize this architecture|ValueError: `rope_scaling` must be|Error: Asking to pad but the tokenizer\
      |Error: Bfloat16 is only supported on|ValueError: --load_best_model_at_end requires\
      |is greater than the derived max_model_len|ValueError: Target modules? .* not found in the base model\
      |Expected a string path to an existing deepspeed config|Error: Invalid (learning rate|beta parameter|weight_decay)\
      |ZeRORuntimeException: You are using| is not in the [\\w:]+ registry|No object named '\\S+' found in|configparser\\.No\\w+Error: \
      |Error: Tokenizer class \\w+ does not exist|Error: Found optimizer configured in the DeepSpeed|is incompatible with gradient partitioning\
      |Error: You can't train a model that has been loaded|Error: You cannot perform fine-tuning on purely quantized\
      |Error: Unable to create tensor, you should|Error: The model did not return a loss|Error: optimizer got an empty parameter"
    unless: 'Warning|WARN|No supported gpu backend|machine only has|No GPUs available'
    action: cancel_retries
    when: fatal
    hint: Fix the setting that the message names.
    examples:
      match:
        - 'AssertionError: Check batch related parameters. train_batch_size is not equal to micro_batch_per_gpu * gradient_acc_step * world_size'
        - 'yaml.scanner.ScannerError: mapping values are not allowed here'
      ignore: ['MisconfigurationException: No supported gpu backend found!']

  - name: Refused setting
    pattern: "(ValueError|AssertionError): (.* )?(`?--[a-z]|([Uu]nsupported|[Uu]nrecognized|[Uu]nknown) \\w|is not a valid \
      |(is|are) not (yet |currently )?(supported|compatible)|(does not|doesn't|do not) (currently )?support|(is|are) incompatible with\
      |(must|should) be (one of|set|specified|provided|either|used|enabled)|mutually exclusive|can only (be used|specify)\
      |[Oo]nly one of|(cannot|can't) (specify|set) both|Invalid (value for|option|argument|choice|config)|requires (`|an? |that )\
      |(cannot|can't|can not) be used|only supports? \
      |[Pp]lease (specify|set|pass|provide)|You (have to|must|need to|cannot|can't) |is required (for|when|to))"
    # A node that has lost its GPUs, and one odd sample, are refused in the same words.
    unless: "(?i)gpu|cuda|device|bf16|fp16|\\bnan\\b|None|image|audio|video|sample|label|token |file|format|connect|url\
      |HfArgumentParser|layer|unknown error|gloo|nccl|time(d )?out"
    action: cancel_retries
    when: fatal
    hint: Fix the setting that the message names.
    examples:
      match:
        - 'ValueError: Unknown optimizer: adamw8'
        - 'AssertionError: --overlap-param-gather only supported with distributed optimizer'
      ignore:
        - 'ValueError: FP16 Mixed precision training with AMP or APEX (`--fp16`) can only be used on CUDA devices.'
        - 'ValueError: Unsupported number of image dimensions: 2'

  - name: Parallel layout
    pattern: "Error: .*(is not divisible by|(must|should|needs to) be (evenly )?divisible by|(must|should) be a multiple of)\
      |Error: .*(is not evenly divisible|must divide )|Duplicate GPU detected\
      |(RANK|WORLD_SIZE|MASTER_ADDR|MASTER_PORT) expected, but not set|Error: Invalid parallel dims"
    action: cancel_retries
    when: fatal
    hint: Make the world size, the parallel sizes, the head count and the batch size agree, with one rank for each GPU.
    examples:
      match:
        - 'AssertionError: 96 is not divisible by 64'
        - 'ValueError: Total number of attention heads (28) must be divisible by tensor parallel size (8).'
      ignore: ['Padded vocab so that it is divisible by 128']

  - name: Missing device
    pattern: 'invalid device ordinal|but your machine only has|No supported gpu backend found|Your setup doesn.t support bf16|CUDA device but torch\.cuda\.is_available\(\) is False'
    hint: The job asks for a GPU that it cannot see. Compare the process count with the allocation and with nvidia-smi.
    examples:
      match: ['RuntimeError: CUDA error: invalid device ordinal']
      ignore: ['LOCAL_RANK: 0 - CUDA_VISIBLE_DEVICES: [0,1]']
