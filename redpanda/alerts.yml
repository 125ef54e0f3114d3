# Prometheus rules for Duebell. Give each deployment a job of its own: gauges come
# per processor, and are added up by job.
groups:
  - name: duebell
    rules:
      # Five attempts with the default backoff take under an hour.
      - alert: DuebellOldPendingWork
        expr: |
          max by (job, destination, region) (
            duebell_oldest_age_seconds{state=~"eligible|deferred|leased|retryable|ambiguous"}
          ) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Work for {{ $labels.destination }} has been due for over an hour."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebelloldpendingwork

      # Compared with an earlier peak, so that a shard which comes back is no rise.
      - alert: DuebellAmbiguousRising
        expr: |
          sum by (job, destination) (duebell_reminders{state="ambiguous"})
            unless sum by (job, destination) (duebell_reminders{state="ambiguous"})
            <= max_over_time(sum by (job, destination) (duebell_reminders{state="ambiguous"})[30m:1m] offset 15m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More calls to {{ $labels.destination }} have an unknown outcome."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellambiguousrising

      # The gauge is used since outcomes_total has no series before its first increase.
      - alert: DuebellReviewRising
        expr: |
          sum by (job, destination) (duebell_reminders{state="review"})
            unless sum by (job, destination) (duebell_reminders{state="review"})
            <= max_over_time(sum by (job, destination) (duebell_reminders{state="review"})[30m:1m] offset 15m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "More reminders for {{ $labels.destination }} wait for a person."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellreviewrising

      - alert: DuebellDeadLetterBacklog
        expr: sum by (job, destination) (duebell_reminders{state="dead_lettered"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Dead letters for {{ $labels.destination }} wait for a replay or a cancel."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebelldeadletterbacklog

      - alert: DuebellRecordsRejected
        expr: sum by (job) (duebell_rejected_lately) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has rejected records in the last hour."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellrecordsrejected

      # increase() misses a series whose first scrape is above zero; the second half has those.
      - alert: DuebellRemindersExpired
        expr: |
          sum by (job, destination) (
            increase(duebell_outcomes_total{outcome="expired"}[15m]) > 0
            or (duebell_outcomes_total{outcome="expired"} > 0 unless last_over_time(duebell_outcomes_total{outcome="expired"}[1h] offset 15m))
          ) unless on (job, destination) duebell_destination_managed
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Reminders for {{ $labels.destination }} have expired unsent."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellremindersexpired

      - alert: DuebellWorkStalled
        expr: max by (job, destination, region) (duebell_stalled_seconds) > 30 unless on (job, destination) duebell_destination_managed
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Due work for {{ $labels.destination }} stands still."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellworkstalled

      - alert: DuebellInputStalled
        expr: max by (job, partition) (duebell_input_stalled_seconds) > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Records wait in partition {{ $labels.partition }}, and none is being read."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellinputstalled

      - alert: DuebellDeadlinesAtRisk
        expr: sum by (job, destination, region) (duebell_deadlines_at_risk) > 0 unless on (job, destination) duebell_destination_managed
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Reminders for {{ $labels.destination }} will miss their deadline at this pace."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebelldeadlinesatrisk

      # One processor's open breaker is enough.
      - alert: DuebellDestinationDegraded
        expr: max by (job, destination) (duebell_destination_degraded) == 1 unless on (job, destination) duebell_destination_managed
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Calls to {{ $labels.destination }} are held because it keeps failing."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebelldestinationdegraded

      # It takes the place of the critical alerts above, so that no customer's endpoint wakes anyone.
      - alert: DuebellManagedDestinationInTrouble
        expr: |
          count by (job, destination) (
            duebell_destination_degraded == 1 or duebell_stalled_seconds > 30 or duebell_deadlines_at_risk > 0 or duebell_reminders{state="expired"} > 0
          ) and on (job, destination) duebell_destination_managed
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Reminders for the managed destination {{ $labels.destination }} are not getting through."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellmanageddestinationintrouble

      # A dead processor's shards vanish rather than read 0, so the served ones are counted.
      # The total is remembered for a day, for when every processor is gone.
      - alert: DuebellShardStalled
        expr: |
          max by (job) (last_over_time(duebell_shards[1d]))
            unless max by (job) (last_over_time(duebell_shards[1d]))
            <= count by (job) (max by (job, partition) (duebell_shard_serving) == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A shard of {{ $labels.job }} is not being served."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellshardstalled

      - alert: DuebellAbsent
        expr: absent(duebell_shards)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No Duebell processor is being scraped."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellabsent

      - alert: DuebellInputLagging
        expr: max by (job, partition) (duebell_input_lag) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Input partition {{ $labels.partition }} is read late."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellinputlagging

      - alert: DuebellProcessorProblem
        expr: max by (job, instance) (duebell_problems) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The processor at {{ $labels.instance }} keeps failing at something."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellprocessorproblem

      - alert: DuebellSettingsDiffer
        expr: max by (job) (duebell_settings_digest) != min by (job) (duebell_settings_digest)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The processors of {{ $labels.job }} have different settings."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellsettingsdiffer

      - alert: DuebellReloadFailed
        expr: max by (job, instance) (duebell_reload_failed) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The processor at {{ $labels.instance }} could not reload its settings."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellreloadfailed

      - alert: DuebellStandbyMissing
        expr: max by (job, instance) (duebell_standby_disk_short > 0 or duebell_standby_lag{state="stalled"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The processor at {{ $labels.instance }} cannot keep its standbys."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellstandbymissing

      # One such commit is a broker's hiccup. They recur for as long as anything is due.
      - alert: DuebellCommitsTooSlow
        expr: max by (job, instance) (increase(duebell_commits_too_slow_total[2m])) > 2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Commits of {{ $labels.instance }} leave no time for a call to start."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellcommitstooslow

      # In two halves, as DuebellRemindersExpired is.
      - alert: DuebellTicketsOverdue
        expr: |
          sum by (job) (
            increase(duebell_tickets_overdue_total[15m]) > 0
            or (duebell_tickets_overdue_total > 0 unless last_over_time(duebell_tickets_overdue_total[1h] offset 15m))
          )
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Retries of {{ $labels.job }} go on without their tickets."
          runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellticketsoverdue
