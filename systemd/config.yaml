# The daemon's config: docs/configuration.md has every key. After a change: systemctl restart logwatchd
# Every user's logwatch commands read this file too, so keep secrets in files of their own.

# The cluster's own policies, above the built-in ones. After a change: systemctl reload logwatchd
policies: [/etc/logwatchd/policies]

# GPU and hardware faults in this machine's kernel log. Switch it off in a container, which has none.
kernel: true

# Log files to follow.
# sources:
#   - path: '/home/*/runs/{experiment}/{trial}/{node}.log'

# On the Slurm controller: follow every running job, and act in these partitions.
# slurm: {enforce: [a100]}

# webhooks:
#   - {url: 'https://hooks.example/gpu', secret_file: /etc/logwatchd/hook-secret}
