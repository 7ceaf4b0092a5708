# promtool test rules alerts-test.yaml. Beside each series that should raise an alert is one that should not.
rule_files: [alerts.yaml]

tests:
  - name: replicas fail one by one, until none answers
    interval: 1m
    input_series:
      - {series: 'tagma_healthy{cluster="a",replica="0"}', values: 1x4 stale}
      - {series: 'tagma_healthy{cluster="a",replica="1"}', values: 1x9 0x4 stale}
      - {series: 'tagma_healthy{cluster="a",replica="2"}', values: 1x14 stale}
      - {series: 'tagma_quorum{cluster="a",replica="2"}', values: 2x14 stale}
      - {series: 'tagma_healthy{cluster="b",replica="0"}', values: 1x60}
      - {series: 'tagma_healthy{cluster="b",replica="1"}', values: 1x60}
      - {series: 'tagma_healthy{cluster="b",replica="2"}', values: 1x60}
      - {series: 'tagma_quorum{cluster="b",replica="2"}', values: 2x60}
    alert_rule_test:
      - {alertname: TagmaQuorumAtRisk, eval_time: 6m, exp_alerts: []}
      - alertname: TagmaQuorumAtRisk
        eval_time: 8m
        exp_alerts:
          - exp_labels: {cluster: a, severity: warning}
            exp_annotations:
              summary: Cluster a stops if one more replica fails. Bring the others back.
      - {alertname: TagmaQuorumLost, eval_time: 9m, exp_alerts: []}
      - {alertname: TagmaQuorumAtRisk, eval_time: 12m, exp_alerts: []}
      - alertname: TagmaQuorumLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: {cluster: a, severity: critical}
            exp_annotations:
              summary: Cluster a has too few healthy replicas to serve. Ask each one's /health why.
      - alertname: TagmaQuorumLost
        eval_time: 60m
        exp_alerts:
          - exp_labels: {cluster: a, severity: critical}
            exp_annotations:
              summary: Cluster a has too few healthy replicas to serve. Ask each one's /health why.

  - name: the only replica that answers is no member, and knows no quorum
    interval: 1m
    input_series:
      - {series: 'tagma_healthy{cluster="a",replica="0"}', values: 0x10}
      - {series: 'tagma_quorum{cluster="a",replica="0"}', values: 2 NaN NaN NaN NaN NaN}
    alert_rule_test:
      - alertname: TagmaQuorumLost
        eval_time: 5m
        exp_alerts:
          - exp_labels: {cluster: a, severity: critical}
            exp_annotations:
              summary: Cluster a has too few healthy replicas to serve. Ask each one's /health why.

  - name: a restart is not a replica that is down
    interval: 1m
    input_series:
      - {series: 'up{job="tagma",instance="a"}', values: 0x10}
      - {series: 'up{job="tagma",instance="b"}', values: 1x3 0 0 1}
      - {series: 'up{job="other",instance="c"}', values: 0x10}
    alert_rule_test:
      - alertname: TagmaReplicaDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: tagma, instance: a, severity: warning}
            exp_annotations:
              summary: The replica at a does not answer. If it has stopped, its last line says why.

  - name: a short state transfer is not ill health
    interval: 1m
    input_series:
      - {series: 'tagma_healthy{replica="0"}', values: 0x10}
      - {series: 'tagma_healthy{replica="1"}', values: 1x6 0x3}
    alert_rule_test:
      - alertname: TagmaReplicaUnhealthy
        eval_time: 10m
        exp_alerts:
          - exp_labels: {replica: 0, severity: warning}
            exp_annotations:
              summary: Replica 0 is not doing its part. Its /health says why.

  - name: three view changes are borne, however many replicas count them
    interval: 1m
    input_series:
      - {series: 'tagma_view_changes_total{cluster="a",replica="0"}', values: 0x10 1 2 3 4x5}
      - {series: 'tagma_view_changes_total{cluster="b",replica="0"}', values: 0x10 1 2 3x6}
      - {series: 'tagma_view_changes_total{cluster="b",replica="1"}', values: 0x10 1 2 3x6}
    alert_rule_test:
      - alertname: TagmaViewsKeepChanging
        eval_time: 16m
        exp_alerts:
          - exp_labels: {cluster: a, severity: warning}
            exp_annotations:
              summary: Cluster a keeps replacing its primary. The replicas log each complaint.

  - name: a replica that catches up does not lag
    interval: 1m
    input_series:
      - {series: 'tagma_lag_slots{replica="0"}', values: 600x10}
      - {series: 'tagma_lag_slots{replica="1"}', values: 2000-200x10}
    alert_rule_test:
      - alertname: TagmaReplicaLags
        eval_time: 10m
        exp_alerts:
          - exp_labels: {replica: 0, severity: warning}
            exp_annotations:
              summary: Replica 0 stays far behind. Check its processor, disk and network.

  - name: a burst is not a backlog
    interval: 1m
    input_series:
      - {series: 'tagma_stage_queued{replica="0",stage="execution"}', values: 2000x10}
      - {series: 'tagma_stage_queued{replica="1",stage="execution"}', values: 10x7 5000x2}
    alert_rule_test:
      - alertname: TagmaStageIsBacklogged
        eval_time: 10m
        exp_alerts:
          - exp_labels: {replica: 0, stage: execution, severity: warning}
            exp_annotations:
              summary: The stage execution of replica 0 does not keep up.

  - name: 5% of syncs are slow, and not 0.5%
    interval: 1m
    input_series:
      - {series: 'tagma_log_sync_seconds_bucket{replica="0",le="0.1"}', values: 0+950x20}
      - {series: 'tagma_log_sync_seconds_bucket{replica="0",le="0.25"}', values: 0+1000x20}
      - {series: 'tagma_log_sync_seconds_bucket{replica="0",le="+Inf"}', values: 0+1000x20}
      - {series: 'tagma_log_sync_seconds_bucket{replica="1",le="0.1"}', values: 0+995x20}
      - {series: 'tagma_log_sync_seconds_bucket{replica="1",le="0.25"}', values: 0+1000x20}
      - {series: 'tagma_log_sync_seconds_bucket{replica="1",le="+Inf"}', values: 0+1000x20}
    alert_rule_test:
      - alertname: TagmaSyncIsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {replica: 0, severity: warning}
            exp_annotations:
              summary: Replica 0 takes over 100 ms for some syncs of its log. Check its disk.

  - name: 5% of USIG certificates are slow, and not 0.5%
    interval: 1m
    input_series:
      - {series: 'tagma_usig_create_seconds_bucket{replica="0",le="1.0"}', values: 0+950x20}
      - {series: 'tagma_usig_create_seconds_bucket{replica="0",le="5.0"}', values: 0+1000x20}
      - {series: 'tagma_usig_create_seconds_bucket{replica="0",le="+Inf"}', values: 0+1000x20}
      - {series: 'tagma_usig_create_seconds_bucket{replica="1",le="1.0"}', values: 0+995x20}
      - {series: 'tagma_usig_create_seconds_bucket{replica="1",le="5.0"}', values: 0+1000x20}
      - {series: 'tagma_usig_create_seconds_bucket{replica="1",le="+Inf"}', values: 0+1000x20}
    alert_rule_test:
      - alertname: TagmaCounterIsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {replica: 0, severity: warning}
            exp_annotations:
              summary: The counter of replica 0 takes over 1 s for some USIG certificates. Check that usig-millis allows for it.

  - name: the fast path is missed only where there is one, and there is work
    interval: 1m
    input_series:
      - {series: 'tagma_speculates{cluster="a"}', values: 1x20}
      - {series: 'tagma_slow_path_slots_total{cluster="a"}', values: 0+60x20}
      - {series: 'tagma_batch_operations_count{cluster="a"}', values: 0+100x20}
      - {series: 'tagma_speculates{cluster="fast"}', values: 1x20}
      - {series: 'tagma_slow_path_slots_total{cluster="fast"}', values: 0+40x20}
      - {series: 'tagma_batch_operations_count{cluster="fast"}', values: 0+100x20}
      - {series: 'tagma_speculates{cluster="idle"}', values: 1x20}
      - {series: 'tagma_slow_path_slots_total{cluster="idle"}', values: 0+0x20}
      - {series: 'tagma_batch_operations_count{cluster="idle"}', values: 0+0x20}
      - {series: 'tagma_speculates{cluster="minbft"}', values: 0x20}
      - {series: 'tagma_slow_path_slots_total{cluster="minbft"}', values: 0+100x20}
      - {series: 'tagma_batch_operations_count{cluster="minbft"}', values: 0+100x20}
    alert_rule_test:
      - alertname: TagmaFastPathIsLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {cluster: a, severity: info}
            exp_annotations:
              summary: Most batches of cluster a take the slow path. Look for a replica that is slow or down.

  - name: one rejection counts from a replica, and only many from others
    interval: 1m
    input_series:
      - {series: 'tagma_rejected_total{replica="0",peer="replica 1"}', values: 0x15 1x5}
      - {series: 'tagma_rejected_total{replica="0",peer="replica 2"}', values: 0 1x20}
      - {series: 'tagma_rejected_total{replica="0",peer="unknown"}', values: 0+60x20}
      - {series: 'tagma_rejected_total{replica="1",peer="unknown"}', values: 0+1x20}
    alert_rule_test:
      - alertname: TagmaReplicaBreaksRules
        eval_time: 20m
        exp_alerts:
          - exp_labels: {replica: 0, peer: replica 1, severity: warning}
            exp_annotations:
              summary: Replica 0 has rejected a message from replica 1. One of the two is faulty.
      - alertname: TagmaManyRejections
        eval_time: 20m
        exp_alerts:
          - exp_labels: {replica: 0, peer: unknown, severity: info}
            exp_annotations:
              summary: Replica 0 keeps rejecting the peer unknown. Its log says why.

  - name: a counter is within reach of its replica
    interval: 1m
    input_series:
      - {series: 'tagma_usig_protects{replica="0"}', values: 0x15}
      - {series: 'tagma_usig_protects{replica="1"}', values: 0 1x15}
    alert_rule_test:
      - alertname: TagmaCounterIsUnprotected
        eval_time: 15m
        exp_alerts:
          - exp_labels: {replica: 0, severity: warning}
            exp_annotations:
              summary: The counter of replica 0 stops no intruder. 'tagma status' says why.

  - name: damage shows for an hour, even if it was found before the first scrape
    interval: 10m
    input_series:
      - {series: 'tagma_state_damaged_total{replica="0"}', values: _x8 1x2}
      - {series: 'tagma_state_damaged_total{replica="1"}', values: 0 1x9}
      - {series: 'tagma_state_damaged_total{replica="2"}', values: 0x10}
    alert_rule_test:
      - alertname: TagmaStateWasDamaged
        eval_time: 90m
        exp_alerts:
          - exp_labels: {replica: 0, severity: warning}
            exp_annotations:
              summary: Replica 0 has found its state damaged. Check its disk, and who can write to it.

  - name: a recovery drags on, and another does not come
    interval: 4m
    input_series:
      - {series: 'tagma_recovering{replica="0"}', values: 1x5}
      - {series: 'tagma_recovering{replica="1"}', values: 1 1 0x4}
      - {series: 'tagma_recovery_last_end_seconds{replica="0"}', values: 0x410}
      - {series: 'tagma_recovery_last_end_seconds{replica="1"}', values: 60x410}
      - {series: 'tagma_recovery_last_end_seconds{replica="2"}', values: 86400x410}
    alert_rule_test:
      - alertname: TagmaRecoveryIsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {replica: 0, severity: warning}
            exp_annotations:
              summary: Replica 0 has not finished its recovery, and counts as faulty until it has.
      - alertname: TagmaRecoveryIsOverdue
        eval_time: 27h
        exp_alerts:
          - exp_labels: {replica: 1, severity: warning}
            exp_annotations:
              summary: Replica 1 has missed its daily recovery. See its watchdog's log.

  - name: each lasting problem raises its own alert, and a brief one none
    interval: 30s
    input_series:
      - {series: 'tagma_problem{kind="execution_stuck",replica="0"}', values: 1x10}
      - {series: 'tagma_problem{kind="execution_stuck",replica="1"}', values: 0x9 1}
      - {series: 'tagma_problem{kind="request_overdue",replica="0"}', values: 1x10}
      - {series: 'tagma_problem{kind="request_overdue",replica="1"}', values: 0x9 1}
      - {series: 'tagma_problem{kind="no_stable_checkpoint",replica="0"}', values: 1x10}
      - {series: 'tagma_problem{kind="no_stable_checkpoint",replica="1"}', values: 0x9 1}
      - {series: 'tagma_problem{kind="disk_nearly_full",replica="0"}', values: 1x10}
      - {series: 'tagma_problem{kind="disk_nearly_full",replica="1"}', values: 0x9 1}
      - {series: 'tagma_problem{kind="time_ahead",replica="0"}', values: 1x10}
      - {series: 'tagma_problem{kind="clock_jumped",replica="1"}', values: 0x9 1}
      - {series: 'tagma_problem{kind="counter_cloned",replica="0"}', values: 0x9 1}
      - {series: 'tagma_problem{kind="counter_cloned",replica="1"}', values: 0x10}
    alert_rule_test:
      - alertname: TagmaExecutionIsStuck
        eval_time: 5m
        exp_alerts:
          - exp_labels: {replica: "0", kind: execution_stuck, severity: critical}
            exp_annotations:
              summary: Replica 0 does not finish a slot. See 'tagma status', and 'tagma admin abort --help'.
      - alertname: TagmaRequestIsOverdue
        eval_time: 5m
        exp_alerts:
          - exp_labels: {replica: "0", kind: request_overdue, severity: critical}
            exp_annotations:
              summary: Replica 0 holds a request for longer than a client waits. Look for overload, or a replica that is stuck.
      - alertname: TagmaNoStableCheckpoint
        eval_time: 5m
        exp_alerts:
          - exp_labels: {replica: "0", kind: no_stable_checkpoint, severity: critical}
            exp_annotations:
              summary: The checkpoint of replica 0 does not become stable, and writes stop once its window is full. See 'tagma status'.
      - alertname: TagmaTimeIsWrong
        eval_time: 5m
        exp_alerts:
          - exp_labels: {replica: "0", kind: time_ahead, severity: warning}
            exp_annotations:
              summary: The clock of replica 0 has jumped, or the agreed time is ahead of it. See 'tagma status'.
      - alertname: TagmaDiskIsNearlyFull
        eval_time: 5m
        exp_alerts:
          - exp_labels: {replica: "0", kind: disk_nearly_full, severity: warning}
            exp_annotations:
              summary: A disk of replica 0 is nearly full, and the replica stops once it is. Its /health says which.
      - alertname: TagmaCounterWasCloned
        eval_time: 5m
        exp_alerts:
          - exp_labels: {replica: "0", kind: counter_cloned, severity: critical}
            exp_annotations:
              summary: Replica 0 has proof that a trusted counter was cloned, so replicas may disagree. 'tagma status' says whose.

  - name: a state that differs now, or differed a moment ago
    interval: 1m
    input_series:
      - {series: 'tagma_problem{kind="state_differs",replica="0"}', values: 0x4 1x5 0x90}
      - {series: 'tagma_problem{kind="state_differs",replica="1"}', values: 0x100}
      - {series: 'tagma_problem{kind="state_differs",replica="2"}', values: 0x100}
      - {series: 'tagma_state_differed_total{replica="1"}', values: 0x4 1x95}
      - {series: 'tagma_state_differed_total{replica="2"}', values: 0x100}
    alert_rule_test:
      - alertname: TagmaStateDiffers
        eval_time: 8m
        exp_alerts:
          - exp_labels: {replica: "0", severity: critical}
            exp_annotations:
              summary: The state of replica 0 differs from that of others. Its /health or its log names the slot. Is the service deterministic?
          - exp_labels: {replica: "1", severity: critical}
            exp_annotations:
              summary: The state of replica 1 differs from that of others. Its /health or its log names the slot. Is the service deterministic?
      - {alertname: TagmaStateDiffers, eval_time: 90m, exp_alerts: []}

  - name: calls that were aborted, and one that never ends
    interval: 1m
    input_series:
      - {series: 'tagma_aborted_calls_total{replica="0"}', values: 0x14 1x10}
      - {series: 'tagma_aborted_calls_total{replica="1"}', values: 3x25}
      - {series: 'tagma_abandoned_calls{replica="0"}', values: 1x25}
      - {series: 'tagma_abandoned_calls{replica="1"}', values: 0x14 1x10}
    alert_rule_test:
      - alertname: TagmaCallWasAborted
        eval_time: 20m
        exp_alerts:
          - exp_labels: {replica: "0", severity: warning}
            exp_annotations:
              summary: Replica 0 has aborted a call of the service. Its log names the client and the operation.
      - alertname: TagmaCallKeepsRunning
        eval_time: 20m
        exp_alerts:
          - exp_labels: {replica: "0", severity: warning}
            exp_annotations:
              summary: Replica 0 still runs a call that passed its time limit. Restart it, to free that thread.
