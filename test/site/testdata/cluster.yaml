name: site
head: {name: head, accounts: true}
roles:
  compute: {}
nodes:
  n[1-2]: {role: compute}
queues:
  batch: {roles: compute, default: true, time: 1h}
slurm:
  cgroups: false # the lab has none of its own
  extra:
    - SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
monitor: {every: 1s}
alarms: # the other disks are this machine's
  disk-full: {only: /var/tmp/scratch, for: 1s, clear_for: 1s}
  inodes-full: none
  memory-errors: none
  mount-hung: none
