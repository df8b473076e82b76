# The NVIDIA driver's reports in the kernel log, sorted by the action in NVIDIA's Xid catalog:
# https://docs.nvidia.com/deploy/xid-errors/analyzing-xid-catalog.html
# Xid 79 and the NVLink codes are in gpu.yaml. An unknown code never excludes.
log_policies:
  - name: Xid memory fault
    pattern: 'NVRM: Xid \([^)]*\): (48|64|95|140|171|172),'
    action: exclude_node
    hint: The GPU's memory has an error that it could not correct or contain. Reset the GPU, and replace it if the error returns.
    examples:
      match:
        - "NVRM: Xid (PCI:0000:07:00): 48, pid='<unknown>', name=<unknown>, An uncorrectable double bit error (DBE)"
        - 'NVRM: Xid (PCI:0000:37:00 GPU-I:05): 95, pid=5171, Uncontained: FBHUB. RST: Yes, D-RST: No'
      ignore: ['NVRM: Xid (PCI:0000:48:00): 13, pid=48, Graphics Exception']

  - name: Xid GPU fault
    pattern: "NVRM: Xid \\([^)]*\\): (46|54|62|110|119|120|136|143|156|158),\
      |NVRM: .*(\\*\\* GSP Timeout \\*\\*|GSP-CrashCat Report|caused by previous Xid (48|62|64|74|79|95|119|120)\\b)"
    action: exclude_node
    hint: The GPU or its firmware stopped working. Reset the GPU or reboot the node, and keep nvidia-bug-report.sh's output.
    examples:
      match:
        - 'NVRM: Xid (PCI:0000:b1:00): 119, pid=2201, name=python, Timeout after 6s of waiting for RPC response from GPU0 GSP!'
        - 'NVRM: Xid (0000:03:00): 62, 0c83(1780) 00000000 00000000'
        - 'NVRM: GPU6 _kgspLogRpcTimeout: ****** GSP Timeout ******'
      ignore: ['NVRM: Xid (PCI:0000:62:00): 43, pid=119, name=python, Ch 00000008']

  - name: Xid recovery needed
    pattern: 'NVRM: Xid \([^)]*\): 154,.* to 0x\w+ \([^)]*(Reset|Reboot|Drain)'
    action: exclude_node
    hint: The driver asks for a reset, drain or reboot. Do what the line says.
    examples:
      match: ['NVRM: Xid (PCI:0000:01:00): 154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)']
      ignore: ['NVRM: Xid (PCI:0000:01:00): 154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)']

  - name: Xid repeated timeout
    pattern: 'NVRM: Xid \([^)]*\): 109,'
    count: 3
    action: exclude_node
    hint: Context switches keep timing out. Reset the GPU; if other GPUs do the same, suspect the program.
    examples:
      match: ['NVRM: Xid (PCI:0000:01:00): 109, pid=3302, name=python, Ch 00000010, errorString CTX SWITCH TIMEOUT, Info 0x3c007']
      ignore: ['NVRM: Xid (PCI:0000:01:00): 31, pid=109, name=python']

  - name: NVSwitch fault
    pattern: 'SXid \(PCI:[^)]*\): \d+, Fatal|detected NVSwitch fatal error'
    action: exclude_node
    hint: An NVSwitch failed. Reset all GPUs and switches, and restart nvidia-fabricmanager.
    examples:
      match: ['nvidia-nvswitch3: SXid (PCI:0000:c7:00.0): 20034, Fatal, Link 30 LTSSM Fault Up']
      ignore: ['nvidia-nvswitch0: SXid (PCI:0000:06:00.0): 12028, Non-fatal, Link 32 egress non-posted PRIV error']

  - name: Xid memory notice
    pattern: 'NVRM: Xid \([^)]*\): (63|92|94),'
    hint: The GPU contained or repaired a memory error. Reset it when it is idle, and watch for more.
    examples:
      match: ['NVRM: Xid (PCI:0000:00:08): 94, pid=7062, Contained: SM (0x1). RST: No, D-RST: No']
      ignore: ['NVRM: Xid (PCI:0000:94:00): 45, pid=7062, Ch 00000010']

  - name: Xid application fault
    pattern: 'NVRM: Xid \([^)]*\): (8|11|13|25|31|32|43|69|80),'
    hint: A program misused the GPU. Run it under compute-sanitizer; suspect the GPU only if other programs fail on it too.
    examples:
      match: ['NVRM: Xid (PCI:0000:01:00): 31, pid=14292, name=python, Ch 00000030, intr 00000000. MMU Fault']
      ignore: ['NVRM: Xid (PCI:0000:31:00): 45, pid=13, Ch 00000010']
