# Code or libraries that cannot be loaded.
log_policies:
  - name: Missing module
    pattern: "ModuleNotFoundError: |^ModuleNotFoundError\\(|ImportError: No module named|: No module named [\\w.]+$|PackageNotFoundError: |DistributionNotFound: \
      |^(: )+No module named '"
    unless: "Warning:|WARN|Error caught was|\\bexcept \
      |(?i:could not|couldn.t|failed to|unable to|cannot|not (available|installed|found)).*(Import|ModuleNotFound)Error"
    action: cancel_retries
    when: fatal
    hint: Install the module in the environment that the job runs in, or fix PYTHONPATH.
    examples:
      match:
        - "ModuleNotFoundError: No module named 'transformers.deepspeed'"
        - '/usr/bin/python3: No module named torch.distributed.run'
        - ": : No module named 'apex'No module named 'apex'"
      ignore:
        - "Error caught was: No module named 'triton'"
        - '    except ModuleNotFoundError:'
        - "Could not import flash_attn: ModuleNotFoundError: No module named 'flash_attn'"

  - name: Import error
    pattern: "ImportError: |^ImportError\\(|RuntimeError: Failed to import \\S+ because of|operator torchvision::\\w+ does not exist\
      |ValueError: numpy\\.\\w+ size changed|Error: Numpy is not available|VersionConflict: |were compiled with different CUDA\
      |library but it was not found in your environment"
    unless: "No module named|\\bexcept |Warning:|WARN|libcuda\\.so|libnvidia-ml\\.so|Stale file handle|Input/output error|Cannot allocate memory\
      |(?i:could not|couldn.t|failed to|unable to|cannot|not (available|installed|found)).*(Import|ModuleNotFound)Error"
    action: cancel_retries
    when: fatal
    hint: The installed packages do not fit together. Install matching versions, and rebuild extensions against this PyTorch.
    examples:
      match:
        - "ImportError: cannot import name 'AdamW' from 'transformers'"
        - 'ImportError: flash_attn_2_cuda.so: undefined symbol: _ZN3c104cuda9SetDeviceEi'
      ignore: ['ImportError: libcuda.so.1: cannot open shared object file: No such file or directory']

  - name: Missing library
    pattern: "error while loading shared libraries: |symbol lookup error:|Error: Couldn't load custom C\\+\\+ ops\
      |Could not load library libcudnn|Unable to load any of \\{libcudnn|RuntimeError: cuDNN version incompatibility\
      |(Runtime|OS)Error: .*\\blib[\\w-]+\\.so.*(not found|cannot be loaded|cannot open shared object)\
      |OSError: .*(cannot open shared object file|undefined symbol: |version .GLIBC\\w*_[\\d.]+' not found)"
    unless: 'libcuda\.so|libnvidia-ml\.so|Warning:|WARN|Stale file handle|Input/output error'
    action: cancel_retries
    when: fatal
    hint: Install the shared library, load its module, or fix LD_LIBRARY_PATH.
    examples:
      match:
        - 'OSError: libcudnn.so.8: cannot open shared object file: No such file or directory'
        - 'RuntimeError: Library libcublas.so.11 is not found or cannot be loaded'
      ignore:
        - "Could not load dynamic library 'libnvinfer.so.7'; dlerror: libnvinfer.so.7: cannot open shared object file"

  - name: Wrong build
    pattern: "no kernel image is available for execution|Error: Torch not compiled with CUDA enabled|CUDAMismatchException:\
      |RuntimeError: Error building extension|RuntimeError: Ninja is required|MissingCUDAException:\
      |Error: FlashAttention only supports|Error: CUDA_HOME environment variable is not set|compiled with an unsupported toolchain"
    action: cancel_retries
    when: fatal
    hint: Use a build and a CUDA toolkit that support these GPUs.
    examples:
      match: ['RuntimeError: CUDA error: no kernel image is available for execution on the device']
      ignore: ['Building extension module fused_adam...']
