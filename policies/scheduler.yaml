# The scheduler or the cloud ended the attempt.
log_policies:
  - name: Preempted
    pattern: "DUE TO PREEMPTION|DUE TO JOB REQUEUE|PreemptionByScheduler|Preempted by (a )?pod|Preempted in order to admit\
      |Preempted to accommodate|in response to imminent node shutdown|Spot [Ii]nstance interruption notice"
    kind: preemption
    hint: Nothing is wrong with the job. Save checkpoints often, so that little work is lost.
    examples:
      match: ['slurmstepd: error: *** JOB 37 ON node01 CANCELLED AT 2021-03-15T18:00:46 DUE TO PREEMPTION ***']
      ignore: ['PreemptMode=REQUEUE']

  - name: Node failure
    pattern: 'DUE TO NODE FAILURE|srun: error: Node failure on'
    kind: transient
    hint: Slurm lost a node of this job and keeps it out itself. The node after ON is the batch host, not the one that failed.
    examples:
      match:
        - 'slurmstepd: error: *** JOB 37 ON node01 CANCELLED AT 2024-03-15T18:00:46 DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ***'
      ignore: ['srun: error: node01: task 3: Exited with exit code 1']

  - name: Time limit
    pattern: 'DUE TO TIME LIMIT|PBS: job killed: walltime|TERM_RUNLIMIT'
    kind: transient
    hint: Ask for more time, or save a checkpoint before the limit and resume from it.
    examples:
      match: ['slurmstepd: error: *** JOB 37 ON node01 CANCELLED AT 2024-03-15T18:00:46 DUE TO TIME LIMIT ***']
      ignore: ['TimeLimit=04:00:00']
