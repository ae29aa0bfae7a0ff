name: site
head: {name: head}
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
