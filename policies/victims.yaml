# What healthy ranks print when another rank has died or hung. These never name the culprit.
log_policies:
  - name: Collective timeout
    pattern: "Watchdog caught collective operation timeout|detected by watchdog at work|Some NCCL operations have failed or timed out\
      |watchdog got stuck for|Timed out waiting \\d+ms for (send|recv)|failed to pass monitoredBarrier|Timeout at NCCL work\
      |Received a dump signal due to a collective timeout|Observed flight recorder dump signal|DEADLINE_EXCEEDED: Barrier timed out\
      |One or more tensors were submitted to be reduced"
    kind: victim
    hint: This rank waited for another. Look for an earlier error, or for a rank that went silent.
    examples:
      match: ['[Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=808, OpType=ALLREDUCE)']
      ignore: ['TORCH_NCCL_HEARTBEAT_TIMEOUT_SEC=600']

  - name: Peer lost
    pattern: "Connection reset by peer|Connection closed by (remote )?peer|remote process exited or there was a network error\
      |ncclRemoteError|NCCL communicator was aborted|NCCL WARN .*(Broken pipe|Connection refused|Software caused connection abort)\
      |NET/IB ?: Got completion (from peer|with error)|Transport retry count exceeded|DistNetworkError: |failed to recv, got 0 bytes\
      |BrokenPipeError: \\[|gloo/transport/\\S+ .*(Broken pipe|Connection refused|Socket closed)|connectFullMesh failed\
      |Failed to check the \"should dump\" flag|Horovod has been shut down|distributed service detected fatal errors"
    unless: '[Aa]ddress already in use|EADDRINUSE|Connection aborted\.|Connection broken'
    kind: victim
    hint: The other end went away. Look for the first error on another rank or node.
    examples:
      match:
        - 'RuntimeError: [gloo/transport/tcp/pair.cc:589] Read error [10.0.0.2]:25266: Connection reset by peer'
        - 'NCCL WARN NET/IB : Got completion from peer 10.0.0.7<40312> with error 12, opcode 0, len 0, vendor err 129'
      ignore: ['NCCL INFO Connected all rings']

  - name: Rendezvous failed
    pattern: "Rendezvous(Connection|Timeout|Closed)Error|DistStoreError: |Error: Socket Timeout|Timed out initializing process group\
      |client socket has timed out after|waiting for clients\\. \\d+/\\d+ clients joined|store->get\\('[^']*'\\) got error"
    unless: '^\s*raise |DistNetworkError'
    kind: victim
    hint: Not every node joined or stayed. Check that all of them started and can reach the master address.
    examples:
      match: ['torch.distributed.DistStoreError: Timed out after 901 seconds waiting for clients. 1/2 clients joined.']
      ignore: ['[c10d] Rendezvous complete for workers.']
