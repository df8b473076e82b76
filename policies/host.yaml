# The rest of the node: network adapters, PCIe, memory, processors and local disks.
log_policies:
  - name: InfiniBand port
    pattern: "Got (non-fatal )?async (error )?event.*: (local catastrophic error|port error|device fatal)\
      |async fatal event.*: local catastrophic error\
      |IB Async event on .*(port error|local catastrophic error|device fatal)\
      |async event.*IBV_EVENT_(DEVICE_FATAL|PORT_ERR)"
    unless: &quoted "^\\s*(if|elif|case|return|#|//) |['\"] (not )?in \\w|\\be?grep |pattern['\"]?\\s*[:=]"
    action: exclude_node
    hint: This node's adapter or link went down. Check ibstat, the cable and the switch port.
    examples:
      match:
        - 'node01:815:864 [0] transport/net_ib.cc:100 NCCL WARN NET/IB : mlx5_2:1 Got async event : port error'
        - 'ib_device.c:482  UCX  WARN  IB Async event on mlx5_0: port error on port 1'
      ignore:
        - 'NCCL WARN NET/IB : mlx5_2:1 Got async event : port active'
        - 'NCCL WARN NET/IB : Got async event : GID table change'
        - 'NCCL WARN NET/IB : Got async event : local work queue catastrophic error'

  - name: Network adapter fault
    pattern: "device's health compromised|mlx5_core .*(Fatal error \\d+ detected|health recovery (flow aborted|failed)\
      |Port module event\\[error\\].*High Temperature)|mlx4_core .*Internal error detected\
      |mlx5_core .*(Health issue observed.* severity\\([0-3]\\)|timeout\\. Will cause a leak of a command resource)"
    unless: *quoted
    action: exclude_node
    hint: The adapter's firmware failed. Reboot the node, and check the adapter's temperature and firmware version.
    examples:
      match: ["mlx5_core 0000:5e:00.0: poll_health:739:(pid 0): device's health compromised - reached miss count"]
      ignore:
        - 'mlx5_core 0000:5e:00.1 ens1f1: Link down'
        - 'mlx5_core 0000:5e:00.0: mlx5_pcie_event:301:(pid 9): Detected insufficient power on the PCIe slot (27W).'

  - name: PCIe fault
    pattern: 'Uncorrected \(Fatal\)|Uncorrectable \(Fatal\)|DPC: ERR_FATAL detected|(nvidia|mlx5_core) \S+ (AER: can.t recover|device has no AER-aware driver)'
    unless: *quoted
    action: exclude_node
    hint: A PCIe link failed. Find the device with lspci, then reseat it or replace its riser.
    examples:
      match: ['pcieport 0000:00:03.0: PCIe Bus Error: severity=Uncorrectable (Fatal), type=Transaction Layer']
      ignore:
        - "ahci 0000:01:00.0: AER: can't recover (no error_detected callback)"
        - 'pcieport 0000:00:02.0: AER: Corrected error received: id=0010'
        - 'pcieport 0000:00:1c.0: AER: Uncorrected (Non-Fatal) error received: 0000:00:1c.0'
        - 'pcieport 0000:80:1b.4: AER: device recovery failed'

  - name: Host memory fault
    pattern: "EDAC MC\\d+: ([1-9]\\d* )?UE |Uncorrected hardware memory error|due to hardware memory corruption\
      |Memory failure: 0x\\w+: (recovery action for|already hardware poisoned)"
    unless: *quoted
    action: exclude_node
    hint: A memory module has an uncorrected error. Find it with `ras-mc-ctl --errors` and replace it.
    examples:
      match:
        - 'EDAC MC3: 1 UE memory read error on CPU_SrcID#1_MC#1_Chan#2_DIMM#0'
        - 'mce: Uncorrected hardware memory error in user-access at 3710b3400'
      ignore:
        - 'EDAC MC3: 1 CE memory read error on CPU_SrcID#1_MC#1_Chan#2_DIMM#0'
        - 'EDAC MC0: Giving out device to module skx_edac controller Skylake Socket#0 IMC#0'

  - name: Machine check
    pattern: "\\[Hardware Error\\]: +(CPU \\d+: Machine Check Exception|event severity: fatal|Uncorrected, software \
      |Uncorrected error|System Fatal error|Machine check: Processor context corrupt)|Uncorrectable Machine Check Exception\
      |not syncing: Fatal (local )?([Mm]achine check|hardware error)"
    unless: *quoted
    action: exclude_node
    hint: The processor or firmware reported an uncorrected error. Read the BMC's event log.
    examples:
      match: ['mce: [Hardware Error]: CPU 12: Machine Check Exception: 5 Bank 4: b200000000070f0f']
      ignore: ['mce: [Hardware Error]: Machine check events logged', '{3}[Hardware Error]: event severity: corrected']

  - name: Disk fault
    pattern: "I/O error, dev (nvme|sd|vd|xvd)|critical medium error, dev (nvme|sd)\
      |Buffer I/O error on dev(ice)? (nvme|sd|md|vd|xvd)|controller is down; will reset|Device not ready; aborting reset\
      |Disabling device after reset failure|Removing after probe failure|Sense: Unrecovered read error\
      |\\[sd\\w+\\].*Sense Key : (Medium|Hardware) Error|nvme\\d+: I/O .* timeout, (reset|disable) controller\
      |ata\\d+\\.\\d+: error: \\{ UNC \\}"
    # Discards that a device does not support, and one path of a multipath device.
    unless: '\((DISCARD|WRITE_ZEROES)\)|dev nvme\d+c\d+n|\be?grep '
    action: exclude_node
    hint: A local disk is failing. Check it with smartctl or `nvme smart-log`, and replace it.
    examples:
      match:
        - 'blk_update_request: I/O error, dev sda, sector 2056 op 0x0:(READ) flags 0x0'
        - 'nvme nvme0: controller is down; will reset: CSTS=0xffffffff, PCI_STATUS=0xffff'
      ignore:
        - 'blk_update_request: I/O error, dev fd0, sector 0 op 0x0:(READ) flags 0x0'
        - 'I/O error, dev loop3, sector 0 op 0x0:(READ) flags 0x80700'
        - 'I/O error, dev sdb, sector 4096 op 0x3:(DISCARD) flags 0x800'

  - name: Local filesystem fault
    pattern: "EXT4-fs error \\(device (nvme|sd|md|dm-|vd|xvd)|\\((device )?(nvme|sd|md|dm-|vd|xvd)\\w+\\): (Remounting filesystem read-only\
      |Corruption (of in-memory data.* )?detected|Metadata corruption detected|metadata I/O error|[Ll]og I/O [Ee]rror\
      |Filesystem has been shut down due to log error|xfs_log_force: error -?5|forced readonly)\
      |XFS \\((nvme|sd|md|dm-|vd|xvd)\\w+\\): .*Shutting down filesystem|JBD2: .*rror .*journal superblock for (nvme|sd|md|dm-|vd|xvd)\
      |Aborting journal on device (nvme|sd|md|dm-|vd|xvd)"
    unless: *quoted
    action: exclude_node
    hint: A local filesystem is damaged or has gone read-only. Check the disk, then run fsck or xfs_repair.
    examples:
      match:
        - 'EXT4-fs (nvme0n1p2): Remounting filesystem read-only'
        - 'XFS (dm-4): I/O Error Detected. Shutting down filesystem'
      ignore: ['EXT4-fs (sda1): re-mounted. Opts: errors=remount-ro', 'EXT4-fs error (device loop2): ext4_lookup:1701']
