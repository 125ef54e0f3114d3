# promtool test rules redpanda/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: only due work counts, on whichever processor
    interval: 1m
    input_series:
      - {series: 'duebell_oldest_age_seconds{job="d", instance="a", destination="sms", region="eu", state="scheduled"}', values: 90000x40}
      - {series: 'duebell_oldest_age_seconds{job="d", instance="a", destination="sms", region="eu", state="deferred"}', values: 10x40}
      - {series: 'duebell_oldest_age_seconds{job="d", instance="b", destination="sms", region="eu", state="deferred"}', values: 3000+60x40}
    alert_rule_test:
      - {alertname: DuebellOldPendingWork, eval_time: 10m, exp_alerts: []}
      - alertname: DuebellOldPendingWork
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: d, destination: sms, region: eu, severity: warning}
            exp_annotations:
              summary: Work for sms has been due for over an hour.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebelloldpendingwork

  - name: a steady count that moves to another processor, then grows
    interval: 1m
    input_series:
      - {series: 'duebell_reminders{job="d", instance="a", state="ambiguous", destination="sms"}', values: 5x59 stale}
      - {series: 'duebell_reminders{job="d", instance="b", state="ambiguous", destination="sms"}', values: _x62 5x20 6+1x30}
    alert_rule_test:
      - {alertname: DuebellAmbiguousRising, eval_time: 75m, exp_alerts: []}
      - alertname: DuebellAmbiguousRising
        eval_time: 100m
        exp_alerts:
          - exp_labels: {job: d, destination: sms, severity: warning}
            exp_annotations:
              summary: More calls to sms have an unknown outcome.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellambiguousrising

  - name: the first review ever, which then stays
    interval: 1m
    input_series:
      - {series: 'duebell_reminders{job="d", instance="a", state="review", destination="sms"}', values: _x10 1x60}
    alert_rule_test:
      - {alertname: DuebellReviewRising, eval_time: 5m, exp_alerts: []}
      - alertname: DuebellReviewRising
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: d, destination: sms, severity: warning}
            exp_annotations:
              summary: More reminders for sms wait for a person.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellreviewrising
      - {alertname: DuebellReviewRising, eval_time: 60m, exp_alerts: []}

  - name: dead letters on two processors, until they are replayed
    interval: 1m
    input_series:
      - {series: 'duebell_reminders{job="d", instance="a", state="dead_lettered", destination="sms"}', values: 2x40 stale}
      - {series: 'duebell_reminders{job="d", instance="b", state="dead_lettered", destination="sms"}', values: 1x40 stale}
      - {series: 'duebell_reminders{job="d", instance="a", state="suppressed", destination="sms"}', values: 9x60}
    alert_rule_test:
      - {alertname: DuebellDeadLetterBacklog, eval_time: 20m, exp_alerts: []}
      - alertname: DuebellDeadLetterBacklog
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: d, destination: sms, severity: warning}
            exp_annotations:
              summary: Dead letters for sms wait for a replay or a cancel.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebelldeadletterbacklog
      - {alertname: DuebellDeadLetterBacklog, eval_time: 45m, exp_alerts: []}

  - name: a blip, then a lasting risk on one processor
    interval: 1m
    input_series:
      - {series: 'duebell_deadlines_at_risk{job="d", instance="a", destination="sms", region="eu"}', values: 0x20}
      - {series: 'duebell_deadlines_at_risk{job="d", instance="b", destination="sms", region="eu"}', values: 0 3 0x7 40x10}
    alert_rule_test:
      - {alertname: DuebellDeadlinesAtRisk, eval_time: 1m, exp_alerts: []}
      - {alertname: DuebellDeadlinesAtRisk, eval_time: 5m, exp_alerts: []}
      - alertname: DuebellDeadlinesAtRisk
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: d, destination: sms, region: eu, severity: critical}
            exp_annotations:
              summary: Reminders for sms will miss their deadline at this pace.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebelldeadlinesatrisk

  - name: one of two breakers opens, and closes again
    interval: 1m
    input_series:
      - {series: 'duebell_destination_degraded{job="d", instance="a", destination="sms", region="eu"}', values: 0x30}
      - {series: 'duebell_destination_degraded{job="d", instance="b", destination="sms", region="eu"}', values: 1x10 0x20}
    alert_rule_test:
      - {alertname: DuebellDestinationDegraded, eval_time: 3m, exp_alerts: []}
      - alertname: DuebellDestinationDegraded
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: d, destination: sms, severity: critical}
            exp_annotations:
              summary: Calls to sms are held because it keeps failing.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebelldestinationdegraded
      - {alertname: DuebellDestinationDegraded, eval_time: 15m, exp_alerts: []}

  - name: a processor dies, and its shard is taken over late
    interval: 1m
    input_series:
      - {series: 'duebell_shards{job="d", instance="a"}', values: 2x40}
      - {series: 'duebell_shards{job="d", instance="b"}', values: 2x9 stale}
      - {series: 'duebell_shard_serving{job="d", instance="a", partition="0"}', values: 1x40}
      - {series: 'duebell_shard_serving{job="d", instance="b", partition="1"}', values: 1x9 stale}
      - {series: 'duebell_shard_serving{job="d", instance="a", partition="1"}', values: _x20 0x4 1x15}
    alert_rule_test:
      - {alertname: DuebellShardStalled, eval_time: 8m, exp_alerts: []}
      - alertname: DuebellShardStalled
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: d, severity: critical}
            exp_annotations:
              summary: A shard of d is not being served.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellshardstalled
      - alertname: DuebellShardStalled
        eval_time: 23m
        exp_alerts:
          - exp_labels: {job: d, severity: critical}
            exp_annotations:
              summary: A shard of d is not being served.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellshardstalled
      - {alertname: DuebellShardStalled, eval_time: 30m, exp_alerts: []}

  - name: two claims to one shard do not hide another
    interval: 1m
    input_series:
      - {series: 'duebell_shards{job="d", instance="a"}', values: 2x20}
      - {series: 'duebell_shard_serving{job="d", instance="a", partition="0"}', values: 1x20}
      - {series: 'duebell_shard_serving{job="d", instance="b", partition="0"}', values: 1x20}
    alert_rule_test:
      - alertname: DuebellShardStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: d, severity: critical}
            exp_annotations:
              summary: A shard of d is not being served.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellshardstalled

  - name: every processor dies
    interval: 1m
    input_series:
      - {series: 'duebell_shards{job="d", instance="a"}', values: 1x9 stale}
      - {series: 'duebell_shard_serving{job="d", instance="a", partition="0"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: DuebellShardStalled, eval_time: 8m, exp_alerts: []}
      - alertname: DuebellShardStalled
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: d, severity: critical}
            exp_annotations:
              summary: A shard of d is not being served.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellshardstalled

  - name: the only processor goes away
    interval: 1m
    input_series:
      - {series: 'duebell_shards{job="d", instance="a"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: DuebellAbsent, eval_time: 15m, exp_alerts: []}
      - alertname: DuebellAbsent
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Duebell processor is being scraped.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellabsent

  - name: a burst that is read, then one that is not
    interval: 1m
    input_series:
      - {series: 'duebell_input_lag{job="d", instance="a", partition="0"}', values: 5000x5 0x14 5000x30}
    alert_rule_test:
      - {alertname: DuebellInputLagging, eval_time: 18m, exp_alerts: []}
      - alertname: DuebellInputLagging
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: d, partition: "0", severity: warning}
            exp_annotations:
              summary: Input partition 0 is read late.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellinputlagging

  - name: a problem that lasts
    interval: 1m
    input_series:
      - {series: 'duebell_problems{job="d", instance="a"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: DuebellProcessorProblem, eval_time: 12m, exp_alerts: []}
      - alertname: DuebellProcessorProblem
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: d, instance: a, severity: warning}
            exp_annotations:
              summary: The processor at a keeps failing at something.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellprocessorproblem

  - name: a standby that builds, one that is stalled, and a short disk
    interval: 1m
    input_series:
      - {series: 'duebell_standby_lag{job="d", instance="a", partition="0", state="building"}', values: 90000x20}
      - {series: 'duebell_standby_disk_short{job="d", instance="a"}', values: 0x20}
      - {series: 'duebell_standby_lag{job="d", instance="b", partition="1", state="stalled"}', values: 0x20}
      - {series: 'duebell_standby_disk_short{job="d", instance="c"}', values: 1x20}
    alert_rule_test:
      - {alertname: DuebellStandbyMissing, eval_time: 5m, exp_alerts: []}
      - alertname: DuebellStandbyMissing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: d, instance: b, severity: warning}
            exp_annotations:
              summary: The processor at b cannot keep its standbys.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellstandbymissing
          - exp_labels: {job: d, instance: c, severity: warning}
            exp_annotations:
              summary: The processor at c cannot keep its standbys.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellstandbymissing

  - name: one slow commit, and then every one
    interval: 1m
    input_series:
      - {series: 'duebell_commits_too_slow_total{job="d", instance="a"}', values: 0x4 1x9 10+20x10}
    alert_rule_test:
      - {alertname: DuebellCommitsTooSlow, eval_time: 8m, exp_alerts: []}
      - alertname: DuebellCommitsTooSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: d, instance: a, severity: critical}
            exp_annotations:
              summary: Commits of a leave no time for a call to start.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellcommitstooslow

  - name: a counter rises once, and is reset by a restart
    interval: 1m
    input_series:
      - {series: 'duebell_tickets_overdue_total{job="d", instance="a", partition="0"}', values: 0x19 4x30 0x20}
    alert_rule_test:
      - {alertname: DuebellTicketsOverdue, eval_time: 15m, exp_alerts: []}
      - alertname: DuebellTicketsOverdue
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: d, severity: warning}
            exp_annotations:
              summary: Retries of d go on without their tickets.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellticketsoverdue
      - {alertname: DuebellTicketsOverdue, eval_time: 45m, exp_alerts: []}
      - {alertname: DuebellTicketsOverdue, eval_time: 55m, exp_alerts: []}

  - name: a counter is first seen above zero
    interval: 1m
    input_series:
      - {series: 'duebell_tickets_overdue_total{job="d", instance="a", partition="0"}', values: _x10 3x40}
    alert_rule_test:
      - alertname: DuebellTicketsOverdue
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: d, severity: warning}
            exp_annotations:
              summary: Retries of d go on without their tickets.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellticketsoverdue
      - {alertname: DuebellTicketsOverdue, eval_time: 40m, exp_alerts: []}

  - name: records are rejected on one processor, and an hour passes
    interval: 1m
    input_series:
      - {series: 'duebell_rejected_lately{job="d", instance="a"}', values: 0x90}
      - {series: 'duebell_rejected_lately{job="d", instance="b"}', values: 0x9 70x59 0x20}
    alert_rule_test:
      - {alertname: DuebellRecordsRejected, eval_time: 5m, exp_alerts: []}
      - alertname: DuebellRecordsRejected
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: d, severity: warning}
            exp_annotations:
              summary: d has rejected records in the last hour.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellrecordsrejected
      - {alertname: DuebellRecordsRejected, eval_time: 75m, exp_alerts: []}

  - name: the first expiry ever, and later another
    interval: 1m
    input_series:
      - {series: 'duebell_outcomes_total{job="d", instance="a", outcome="expired", destination="sms"}', values: _x10 1x49 2x30}
      - {series: 'duebell_outcomes_total{job="d", instance="a", outcome="suppressed", destination="sms"}', values: 0+5x90}
    alert_rule_test:
      - {alertname: DuebellRemindersExpired, eval_time: 5m, exp_alerts: []}
      - alertname: DuebellRemindersExpired
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: d, destination: sms, severity: critical}
            exp_annotations:
              summary: Reminders for sms have expired unsent.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellremindersexpired
      - {alertname: DuebellRemindersExpired, eval_time: 40m, exp_alerts: []}
      - alertname: DuebellRemindersExpired
        eval_time: 63m
        exp_alerts:
          - exp_labels: {job: d, destination: sms, severity: critical}
            exp_annotations:
              summary: Reminders for sms have expired unsent.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellremindersexpired
      - {alertname: DuebellRemindersExpired, eval_time: 85m, exp_alerts: []}

  - name: a short stall, then a lasting one on one processor
    interval: 1m
    input_series:
      - {series: 'duebell_stalled_seconds{job="d", instance="a", destination="sms", region="eu"}', values: 0x30}
      - {series: 'duebell_stalled_seconds{job="d", instance="b", destination="sms", region="eu"}', values: 0 0 40 0x6 50+60x9 0x10}
    alert_rule_test:
      - {alertname: DuebellWorkStalled, eval_time: 3m, exp_alerts: []}
      - alertname: DuebellWorkStalled
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: d, destination: sms, region: eu, severity: critical}
            exp_annotations:
              summary: Due work for sms stands still.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellworkstalled
      - {alertname: DuebellWorkStalled, eval_time: 22m, exp_alerts: []}

  - name: one partition is not read for ten minutes
    interval: 1m
    input_series:
      - {series: 'duebell_input_stalled_seconds{job="d", instance="a", partition="0"}', values: 0x30}
      - {series: 'duebell_input_stalled_seconds{job="d", instance="a", partition="1"}', values: 0x9 50+60x9 0x10}
    alert_rule_test:
      - {alertname: DuebellInputStalled, eval_time: 5m, exp_alerts: []}
      - alertname: DuebellInputStalled
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: d, partition: "1", severity: critical}
            exp_annotations:
              summary: Records wait in partition 1, and none is being read.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellinputstalled
      - {alertname: DuebellInputStalled, eval_time: 22m, exp_alerts: []}

  - name: a change reaches both processors within two minutes, and the next only one
    interval: 1m
    input_series:
      - {series: 'duebell_settings_digest{job="d", instance="a"}', values: 281474976710655x4 7x14 8x20}
      - {series: 'duebell_settings_digest{job="d", instance="b"}', values: 281474976710655x6 7x33}
      - {series: 'duebell_settings_digest{job="other", instance="c"}', values: 9x40}
    alert_rule_test:
      - {alertname: DuebellSettingsDiffer, eval_time: 6m, exp_alerts: []}
      - {alertname: DuebellSettingsDiffer, eval_time: 15m, exp_alerts: []}
      - alertname: DuebellSettingsDiffer
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: d, severity: warning}
            exp_annotations:
              summary: The processors of d have different settings.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellsettingsdiffer

  - name: a reload fails, and a later one does not
    interval: 1m
    input_series:
      - {series: 'duebell_reload_failed{job="d", instance="a"}', values: 0x4 1x9 0x10}
    alert_rule_test:
      - {alertname: DuebellReloadFailed, eval_time: 3m, exp_alerts: []}
      - alertname: DuebellReloadFailed
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: d, instance: a, severity: warning}
            exp_annotations:
              summary: The processor at a could not reload its settings.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellreloadfailed
      - {alertname: DuebellReloadFailed, eval_time: 18m, exp_alerts: []}

  - name: a customer's endpoint fails, and so does the provider
    interval: 1m
    input_series:
      - {series: 'duebell_destination_managed{job="d", instance="a", destination="acme"}', values: 1x30}
      - {series: 'duebell_destination_degraded{job="d", instance="a", destination="acme", region=""}', values: 1x10 0x20}
      - {series: 'duebell_stalled_seconds{job="d", instance="a", destination="acme", region=""}', values: 60x10 0x20}
      - {series: 'duebell_deadlines_at_risk{job="d", instance="a", destination="acme", region=""}', values: 3x10 0x20}
      - {series: 'duebell_outcomes_total{job="d", instance="a", destination="acme", outcome="expired"}', values: 0+1x10}
      - {series: 'duebell_destination_degraded{job="d", instance="a", destination="sms", region=""}', values: 0x14 1x15}
    alert_rule_test:
      - alertname: DuebellManagedDestinationInTrouble
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: d, destination: acme, severity: warning}
            exp_annotations:
              summary: Reminders for the managed destination acme are not getting through.
              runbook_url: https://github.com/duebell/duebell/blob/main/docs/runbook.md#duebellmanageddestinationintrouble
      - {alertname: DuebellDestinationDegraded, eval_time: 8m, exp_alerts: []}
      - {alertname: DuebellWorkStalled, eval_time: 8m, exp_alerts: []}
      - {alertname: DuebellDeadlinesAtRisk, eval_time: 8m, exp_alerts: []}
      - {alertname: DuebellRemindersExpired, eval_time: 8m, exp_alerts: []}
      - {alertname: DuebellManagedDestinationInTrouble, eval_time: 25m, exp_alerts: []}
