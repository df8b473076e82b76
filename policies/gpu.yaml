# NVIDIA faults as the job and its tools report them. The kernel's Xid reports are in xid.yaml.
log_policies:
  - name: ECC Error
    pattern: "[Uu]ncorrectable ECC error (encountered|detected)|CUDA_ERROR_ECC_UNCORRECTABLE|cudaErrorECCUncorrectable\
      |Remapping Failure Occurred +: Yes|SRAM Threshold Exceeded +: Yes"
    # Code, manuals and settings that only quote an error, and the probe that NVIDIA's containers print and survive.
    unless: &quoted "^\\s*(if|elif|assert|case|return|#|//) |['\"] (not )?in \\w|\\be?grep |pattern['\"]?\\s*[:=]\
      |^\\s*['\"][^'\"]*['\"],\\s*$|\\b(re\\.\\w+|print)\\(r?['\"]|\\b(cudaError|CUDA_ERROR_)\\w+ += \\d\
      |\\braise [\\w.]+\\(|\\b[Nn]o (uncorrectable|GPUs? )|\\b[Cc]heck(ing|s)? (for|if|whether) \
      |otherwise (become )?inaccessible|cuInit\\(\\)=80[34]"
    action: exclude_node
    hint: The GPU's memory is faulty. Reset the GPU, and replace it if the error returns.
    examples:
      match:
        - 'RuntimeError: CUDA error: uncorrectable ECC error encountered'
        - 'failed to synchronize the stop event: CUDA_ERROR_ECC_UNCORRECTABLE'
        - '        Remapping Failure Occurred        : Yes'
      ignore:
        - '    if "uncorrectable ECC error encountered" in str(error):'
        - '    "uncorrectable ECC error encountered",'
        - '  cudaErrorECCUncorrectable = 214,'
        - 'No uncorrectable ECC error detected'
        - '        Remapping Failure Occurred        : No'
        - '| GPU  Name  Persistence-M | Bus-Id  Disp.A | Volatile Uncorr. ECC |'

  - name: GPU lost
    pattern: "fallen off the bus|NVRM: Xid \\([^)]*\\): 79,|Unable to determine the device handle for (GPU|gpu)\
      |GPU is lost|gpu is lost|NVMLError_GpuIsLost|NVML_ERROR_GPU_IS_LOST|GPU requires reset|GPU Recovery Action +: (Reset|Reboot|Drain)\
      |NVMLError_ResetRequired|NVRM: .*\\[NV_ERR_(GPU_IS_LOST|RESET_REQUIRED)\\]|XidCriticalError: Xid=79 \
      |nvidia-container-cli.*nvml error: (unknown error|gpu requires reset)\
      |nvmlDeviceGetHandleBy(Index|PciBusId)\\S* failed: Unknown Error"
    unless: *quoted
    action: exclude_node
    hint: The driver can no longer reach a GPU. Reboot the node, and check power, cooling and seating if it returns.
    examples:
      match:
        - 'NVRM: Xid (PCI:0000:3b:00): 79, pid=1733, GPU has fallen off the bus.'
        - 'Unable to determine the device handle for GPU0000:81:00.0: Unknown Error'
        - 'pynvml.nvml.NVMLError_GpuIsLost: GPU is lost'
      ignore:
        - '+ dmesg | grep "fallen off the bus"'
        - 'Return code 15 - The GPU has fallen off the bus or has otherwise become inaccessible'

  - name: GPU failed to start
    pattern: "RmInitAdapter failed|rm_init_adapter failed|nvidia \\S+ Unable to change power state from D3\
      |nvidia-container-cli.*(driver not loaded|cuda error: (unknown error|no cuda-capable)|driver (rpc )?error: (timed out|failed to process request))\
      |GPU does not have the necessary power cables"
    unless: *quoted
    action: exclude_node
    hint: The driver could not bring up a GPU. Read the kernel log, then reload the driver or reboot the node.
    examples:
      match:
        - 'NVRM: GPU 0000:41:00.0: RmInitAdapter failed! (0x26:0xffff:1266)'
        - 'nvidia-container-cli: initialization error: nvml error: driver not loaded'
      ignore: ['NVRM: loading NVIDIA UNIX x86_64 Kernel Module  550.54.15']

  - name: NVLink error
    pattern: "uncorrectable NVLink error detected|CUDA_ERROR_NVLINK_UNCORRECTABLE|cudaErrorNvlinkUncorrectable\
      |NVRM: Xid \\([^)]*\\): ((74|155),|(14[4-9]|150),.* Fatal\\b)"
    unless: *quoted
    action: exclude_node
    hint: A link between GPUs failed. Reset the GPUs and switches, then check `nvidia-smi nvlink -e`.
    examples:
      match:
        - 'RuntimeError: CUDA error: uncorrectable NVLink error detected during the execution'
        - 'NVRM: Xid (PCI:0000:07:00): 74, pid=88, NVLink: fatal error detected on link 2(0x0, 0x0, 0x10000)'
        - 'NVRM: Xid (PCI:0008:01:00): 149, NETIR_LINK_EVT  Fatal   XC0 i0 Link 00 (0x025001c6 0x00000000)'
      ignore: ['NVRM: Xid (PCI:0008:01:00): 145, RLW_SRC_TRACK Nonfatal XC0 i0 Link 03 (0x00000007 0x00000008)']

  - name: Fabric manager
    pattern: "(802|NOT_READY|[Ee]rror|failed|failure)\\W.*system not yet initialized|CUDA_ERROR_SYSTEM_NOT_READY\
      |cudaErrorSystemNotReady|-> system not yet initialized|error in the Fabric Manager or NVSwitches\
      |fabric manager NVIDIA GPU driver interface version \\S+ don't match"
    unless: *quoted
    action: exclude_node
    hint: The NVSwitch fabric is not up. Start nvidia-fabricmanager, in the same version as the driver.
    examples:
      match:
        - 'RuntimeError: Unexpected error from cudaGetDeviceCount(). Error 802: system not yet initialized'
        - "Test CUDA failure common.cu:891 'system not yet initialized'"
      ignore:
        - 'systemd[1]: Failed to start NVIDIA fabric manager service.' # also on nodes with no NVSwitch
        - 'warning: logging system not yet initialized'

  - name: Driver mismatch
    pattern: "[Dd]river/library version mismatch|NVMLError_LibRmVersionMismatch|RM has detected an NVML/RM version mismatch\
      |NVRM: API mismatch|does not match DSO version|CUDA_ERROR_SYSTEM_DRIVER_MISMATCH|cudaErrorSystemDriverMismatch\
      |system has unsupported display driver / cuda driver combination\
      |forward compatibility was attempted on non supported HW|CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE"
    unless: *quoted
    action: exclude_node
    hint: The driver's libraries and its kernel module differ, usually after an upgrade. Reboot the node.
    examples:
      match:
        - 'Failed to initialize NVML: Driver/library version mismatch'
        - 'Error 803: system has unsupported display driver / cuda driver combination'
      ignore:
        - 'kernel version seems to match DSO: 535.104.5'
        - '  [[System has unsupported display driver / cuda driver combination (CUDA_ERROR_SYSTEM_DRIVER_MISMATCH) cuInit()=803]]'

  # Hosts that are meant to have no GPU print these too, so they count only if the attempt died of them.
  - name: No GPU
    pattern: "Error: No CUDA GPUs are available|Error: No HIP GPUs are available|(Error: |^)Found no NVIDIA driver\
      |NVIDIA-SMI has failed because it couldn't communicate|Failed to initialize NVML: Unknown Error\
      |RuntimeError: CUDA (unknown error|driver initialization failed)|RuntimeError: .*no CUDA-capable device is detected\
      |nvidia-container-cli.*load library failed: libnvidia-ml|Error: libcuda\\.so\\.1: cannot open shared object\
      |^No devices were found$|NVMLError_DriverNotLoaded: |Error: ProcessGroupNCCL is only supported with GPUs, no GPUs found\
      |Error: Unable to initialize backend '(cuda|gpu)'.*(CUDA_ERROR_(NO_DEVICE|UNKNOWN)|No visible GPU devices)\
      |CUDARuntimeError: cudaErrorNoDevice|Failed to initialize NVML: Driver Not Loaded"
    unless: 'Warning|WARN'
    action: exclude_node
    when: fatal
    hint: The job saw no GPU. Check that it asks for one and sets CUDA_VISIBLE_DEVICES rightly, then run nvidia-smi on the node.
    examples:
      match: ['RuntimeError: No CUDA GPUs are available']
      ignore:
        - 'UserWarning: CUDA initialization: Found no NVIDIA driver on your system.'
        - 'failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected'

  - name: GPU busy
    pattern: 'CUDA-capable device(s|\(s\))? (is/)?are busy or unavailable|CUDA_ERROR_DEVICE_UNAVAILABLE'
    hint: Another process holds the GPU in exclusive mode, or it needs a reset. Check nvidia-smi on the node.
    examples:
      match: ['RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable']
      ignore: ['    Compute Mode                          : Exclusive_Process']

  - name: Driver too old
    pattern: 'NVIDIA driver on your system is too old|CUDA driver version is insufficient for CUDA runtime'
    hint: The build needs a newer driver than the node has. Use a build for an older CUDA, or upgrade the driver.
    examples:
      match: ['RuntimeError: The NVIDIA driver on your system is too old (found version 11040).']
      ignore: ['Driver Version: 550.54.15      CUDA Version: 12.4']

  - name: GPU kernel fault
    pattern: "an illegal memory access was encountered|an illegal instruction was encountered|unspecified launch failure\
      |CUDA error: misaligned address|CUDA_ERROR_ILLEGAL_ADDRESS|the launch timed out and was terminated\
      |Invalid access of peer GPU memory|Memory access fault by GPU|HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION\
      |CUBLAS_STATUS_(EXECUTION_FAILED|INTERNAL_ERROR|NOT_INITIALIZED)|CUDNN_STATUS_(EXECUTION_FAILED|INTERNAL_ERROR)"
    hint: Usually a bug in a kernel, sometimes the GPU. Rerun with CUDA_LAUNCH_BLOCKING=1, and look for an Xid in the kernel log.
    examples:
      match: ['RuntimeError: CUDA error: an illegal memory access was encountered']
      ignore: ['CUDA kernel errors might be asynchronously reported at some other API call']
