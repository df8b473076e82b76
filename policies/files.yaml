# Files, checkpoints and credentials.
log_policies:
  - name: Missing file
    pattern: "FileNotFoundError: (\\[Errno 2\\] [^:]*: |[^\\[])|can't open file '.*\\[Errno 2\\]|NotADirectoryError: |IsADirectoryError:\
      |\\bNotFoundError: .*No such file or directory|does not appear to have a file named|OSError: Error no file named\
      |HFValidationError: Repo id must|execve\\(\\): .*No such file or directory\
      |Error: (Can't find a valid checkpoint at|No valid checkpoint found in|Can't find 'adapter_config)\
      |Error: num_samples should be a positive integer|OSError: Incorrect path_or_model_id\
      |IOError: \\[Errno 2\\] No such file or directory: |Error: Unable to (synchronously )?open file \\(.*errno = 2,\
      |An error occurred \\(NoSuch(Key|Bucket)\\)|\\.idx and \\.bin files cannot be found\
      |^FileNotFoundError\\(2, |Failed to find any matching files for|errors_impl\\.NotFoundError: \\S+ not found\
      |Error: (.*\\W)?([Dd]ir(ectory)?|[Ff]older|[Pp]ath|[Ff]ile|[Cc]heckpoint|[Dd]ataset)\
      \\b.*(does not exist|doesn't exist|not found|is not a directory)\
      |Error: (Cannot|Can't|Could not|Couldn't|Unable to) find (the |a |any )?(\\w+ )?(file|directory|folder|checkpoint|dataset)\
      |EmptyDatasetError: |Error: Found 0 (files|images) in|Error: Dataset '\\S+' is not registered|Error: .*No (labels|images) (found )?in \
      |Error: Output directory .* already exists\
      |: (python[\\d.]*|torchrun|deepspeed|accelerate): command not found"
    unless: "Warning:|WARN|/dev/shm/|'/(psm_|torch_|mp-)|/pymp-|/torchelastic_|\\.triton/|triton[_/]cache|torchinductor|/\\.nfs|'/proc/|/slurm_script\
      |tmp-checkpoint-|\\.(lock|incomplete)'|[Cc]ouldn't reach|[Cc]onnection|Time(d )?[Oo]ut|timed out|Server Error|429 Client|HTTP|DatasetNotFoundError|(Import|ModuleNotFound)Error|\\w://|\\bexcept "
    action: cancel_retries
    when: fatal
    hint: Fix the path, or make sure that its filesystem is mounted on every node and in the container.
    examples:
      match:
        - "FileNotFoundError: [Errno 2] No such file or directory: '/data/train.jsonl'"
        - 'ValueError: Configuration file options/train.yml not found.'
        - "python: can't open file '/app/trian.py': [Errno 2] No such file or directory"
      ignore:
        - 'FileNotFoundError: [Errno 2] No such file or directory'
        - "FileNotFoundError: [Errno 2] No such file or directory: '/home/user/.triton/cache/3f/kernel.cubin'"
        - 'FileNotFoundError: hf://datasets/org/corpus/train/shard_1215.jsonl.zst'
        - 'slurmstepd: error: execve(): /var/spool/slurmd/job29/slurm_script: No such file or directory'

  - name: Permission denied
    pattern: 'PermissionError: \[Errno 13\]'
    unless: 'Warning:|WARN|/dev/|/tmp/|/proc/'
    action: cancel_retries
    when: fatal
    hint: Give the job's user access to the path, or choose another.
    examples:
      match: ["PermissionError: [Errno 13] Permission denied: '/checkpoints/run7'"]
      ignore: ["PermissionError: [Errno 13] Permission denied: '/tmp/torchinductor_root/cache'"]

  - name: Checkpoint mismatch
    pattern: "Error\\(s\\) in loading state_dict|size mismatch for \\S+: copying a param|(Missing|Unexpected) key\\(s\\) in state_dict\
      |Error: .*([Mm]issing|[Uu]nexpected) keys?\\b.* (state.dict|checkpoint)|Missing key in checkpoint state_dict\
      |Error: loaded state dict (contains|has) a|Weights only load failed\
      |ZeRORuntimeException: The check|Error: Trying to set a tensor of shape|Error: Size mismatch between saved\
      |Error: Checkpoint shape .* does not match|Restoring from checkpoint failed|Global shape mismatch for loaded\
      |Error: The state dictionary of the model you are|Error: Layer count mismatch when loading|ValueError: You are trying to load a weight file"
    action: cancel_retries
    when: fatal
    hint: The checkpoint was saved from another model or layout. Load the matching one, or convert it.
    examples:
      match: ['RuntimeError: Error(s) in loading state_dict for ResNet:']
      ignore: ['<All keys matched successfully>']

  - name: Corrupt checkpoint
    pattern: "PytorchStreamReader failed (reading zip archive|locating file)|UnpicklingError: invalid load key\
      |Error while deserializing header|Error: unexpected EOF, expected \\d+ more bytes|Error: Unable to load weights from"
    action: cancel_retries
    when: fatal
    hint: The file is cut short or damaged. Resume from an earlier checkpoint, or download it again.
    examples:
      match: ['RuntimeError: PytorchStreamReader failed reading zip archive: failed finding central directory']
      ignore: ['_pickle.UnpicklingError: pickle data was truncated']

  - name: Credentials
    pattern: "You are trying to access a gated repo|GatedRepoError: |Cannot access gated repo|401 Client Error|RepositoryNotFoundError:\
      |is not a local folder and is not a valid model identifier|LocalTokenNotFoundError: |DatasetNotFoundError:\
      |Invalid user token|Error: HTTP Error 401|Client error '401 Unauthorized|api_key not configured|No API key configured\
      |API key must be 40 characters|wandb\\.errors\\.\\S*AuthenticationError|CommError: .*([Pp]ermission denied|not logged in|401)\
      |NoCredentialsError: |DefaultCredentialsError: |An error occurred \\((AccessDenied|InvalidAccessKeyId|ExpiredToken|SignatureDoesNotMatch)\\)\
      |does not have storage\\.\\w+\\.\\w+ access\
      |Error: Token is required \\(|calling W&B API: (user is not logged in|permission denied)|Unable to locate credentials\
      |HfHubHTTPError: 403 Forbidden|Error: Invalid token passed|Invalid credentials in Authorization header|Anonymous caller does\
      |An error occurred \\(403\\) when calling|403 Client Error: Forbidden for url: https://huggingface\\.co/"
    unless: 'Warning:|WARN|Retrying|xethub|\bexcept '
    action: cancel_retries
    when: fatal
    hint: Give the job a valid token or key, and check the name of what it asks for and that the account may read it.
    examples:
      match:
        - 'OSError: You are trying to access a gated repo.'
        - 'wandb.errors.UsageError: api_key not configured (no-tty).'
      ignore: ['HfHubHTTPError: 429 Client Error: Too Many Requests for url']

  - name: Disk full
    pattern: 'No space left on device|Disk quota exceeded|PytorchStreamWriter failed writing|enforce fail at inline_container\S* \. unexpected pos'
    unless: '/dev/shm|</torch_|shared memory'
    hint: Free some space or raise the quota, and keep fewer checkpoints.
    examples:
      match: ['OSError: [Errno 28] No space left on device']
      ignore: ['RuntimeError: unable to write to file </torch_18_37>: No space left on device (28)']

  - name: Too many open files
    pattern: 'Too many open files|received 0 items of ancdata'
    hint: Raise `ulimit -n`, or close files that the data loader leaves open.
    examples:
      match: ['OSError: [Errno 24] Too many open files']
      ignore: ['open files                      (-n) 1048576']
