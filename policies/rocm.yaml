# AMD GPUs: the amdgpu kernel driver and the ROCm runtime.
log_policies:
  - name: AMD GPU memory fault
    pattern: "uncorrectable hardware error ?\\(|\\b[1-9]\\d* (new )?uncorrectable hardware errors detected\
      |hipErrorECCNotCorrectable|HW Exception by GPU .*reason ?: ?ECC|Saved bad pages \\d+ reaches threshold"
    unless: &quoted "^\\s*(if|elif|case|return|#|//) |\\be?grep |hipError\\w+ += \\d"
    action: exclude_node
    hint: The GPU reported an uncorrectable error. Read `amd-smi metric --ecc`, then reset or replace it.
    examples:
      match:
        - 'amdgpu 0000:68:00.0: {1}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!'
        - 'amdgpu 0000:c1:00.0: amdgpu: 2 uncorrectable hardware errors detected in umc block'
      ignore:
        - 'amdgpu 0000:c1:00.0: amdgpu: 0 uncorrectable hardware errors detected in umc block'
        - 'amdgpu 0000:c1:00.0: amdgpu: 4 correctable hardware errors detected in umc block'

  - name: AMD GPU lost
    pattern: "amdgpu.*(device lost from bus|GPU reset\\(\\d+\\) failed|ASIC reset failed|GPU Recovery Failed\
      |Fatal error during GPU init|GPU mode1 reset failed|GPU reset end with ret = -)"
    unless: *quoted
    action: exclude_node
    hint: The driver could not start or reset a GPU. Reboot the node.
    examples:
      match: ['amdgpu 0000:03:00.0: amdgpu: GPU reset(2) failed', 'amdgpu 0000:03:00.0: amdgpu: device lost from bus!']
      ignore: ['amdgpu 0000:03:00.0: amdgpu: GPU reset(2) succeeded!']

  - name: AMD GPU hang
    pattern: 'HW Exception by GPU .*GPU Hang|amdgpu: GPU reset begin|amdgpu_job_timedout.* timeout, signaled'
    hint: A kernel hung the GPU, which a program can cause. Suspect the GPU if other programs hang it too.
    examples:
      match: ['HW Exception by GPU node-2 (Agent handle: 0x55d0c8a0) reason :GPU Hang']
      ignore: ['amdgpu 0000:03:00.0: amdgpu: ring gfx uses VM inv eng 0 on hub 0']
