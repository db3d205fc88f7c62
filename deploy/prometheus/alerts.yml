# No job fails when these fire. Jobs run more slowly, or someone is trying to get in.
groups:
  - name: sotd
    rules:
      - alert: SotdAllDown
        expr: absent(up{job="sotd"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No daemon is up, so new jobs run eagerly.

      - alert: SotdReplicaDown
        expr: up{job="sotd"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down."

      - alert: SotdRestarting
        expr: resets(sotd_uptime_seconds[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting. A crash leaves its stack in the log."

      - alert: SotdPartFailing
        expr: sotd_problem == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has trouble with its {{ $labels.part }}; see sotd status."

      - alert: SotdRemoteEntryAltered
        expr: increase(sotd_remote_reads_total{result="rejected"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: Something other than a daemon writes to the remote cache.

      - alert: SotdStoreDamaged
        expr: increase(sotd_damaged_entries_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} found damage in its store. Check its disk."

      - alert: SotdCallsDenied
        expr: sum(rate(sotd_denials_total[10m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Callers keep being denied. The log has their addresses.

      - alert: SotdCompilationsFailing
        expr: sum by (tenant) (increase(sotd_failed_compilations_total[30m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "Compilations of {{ $labels.tenant }} fail. The log quotes the compiler."

      - alert: SotdCompileQueueSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(sotd_queue_seconds_bucket[15m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Compilations wait for over a minute. Raise --compile_jobs, or add replicas.

      - alert: SotdStoreTooSmall
        expr: >-
          sum(rate(sotd_cache_misses_total{cause="evicted"}[1h]))
          > 0.05 * sum(rate(sotd_cache_hits_total{cache="frame"}[1h]))
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Entries are evicted while they are in use. Raise --disk_mb.
