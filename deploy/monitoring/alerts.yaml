# Each figure is a replica's own word, and a faulty one may lie.
groups:
  - name: tagma-availability
    rules:
      # When no replica answers, the cluster and its quorum are remembered for a day.
      - alert: TagmaQuorumLost
        expr: |
          sum by (cluster) (tagma_healthy) < max by (cluster) (tagma_quorum)
          or 0 * max by (cluster) (max_over_time(tagma_quorum[1d])) unless max by (cluster) (tagma_quorum > 0)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Cluster {{ $labels.cluster }} has too few healthy replicas to serve. Ask each one's /health why.

      - alert: TagmaQuorumAtRisk
        expr: sum by (cluster) (tagma_healthy) == max by (cluster) (tagma_quorum)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Cluster {{ $labels.cluster }} stops if one more replica fails. Bring the others back.

      - alert: TagmaReplicaDown
        expr: up{job="tagma"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The replica at {{ $labels.instance }} does not answer. If it has stopped, its last line says why.

      - alert: TagmaReplicaUnhealthy
        expr: tagma_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.replica }} is not doing its part. Its /health says why.

      - alert: TagmaViewsKeepChanging
        expr: max by (cluster) (increase(tagma_view_changes_total[15m])) > 3.5
        labels: {severity: warning}
        annotations:
          summary: Cluster {{ $labels.cluster }} keeps replacing its primary. The replicas log each complaint.

  # The limits behind tagma_problem follow from the cluster's settings, and are those of /health.
  - name: tagma-service
    rules:
      - alert: TagmaExecutionIsStuck
        expr: tagma_problem{kind="execution_stuck"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Replica {{ $labels.replica }} does not finish a slot. See 'tagma status', and 'tagma admin abort --help'.

      - alert: TagmaRequestIsOverdue
        expr: tagma_problem{kind="request_overdue"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Replica {{ $labels.replica }} holds a request for longer than a client waits. Look for overload, or a replica that is stuck.

      - alert: TagmaNoStableCheckpoint
        expr: tagma_problem{kind="no_stable_checkpoint"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The checkpoint of replica {{ $labels.replica }} does not become stable, and writes stop once its window is full. See 'tagma status'.

      - alert: TagmaTimeIsWrong
        expr: tagma_problem{kind=~"time_ahead|clock_jumped"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The clock of replica {{ $labels.replica }} has jumped, or the agreed time is ahead of it. See 'tagma status'.

      - alert: TagmaDiskIsNearlyFull
        expr: tagma_problem{kind="disk_nearly_full"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A disk of replica {{ $labels.replica }} is nearly full, and the replica stops once it is. Its /health says which.

      # The counter also catches a difference that was repaired between two scrapes.
      - alert: TagmaStateDiffers
        expr: |
          max without (kind) (tagma_problem{kind="state_differs"}) == 1
          or increase(tagma_state_differed_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: The state of replica {{ $labels.replica }} differs from that of others. Its /health or its log names the slot. Is the service deterministic?

      - alert: TagmaCallWasAborted
        expr: increase(tagma_aborted_calls_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.replica }} has aborted a call of the service. Its log names the client and the operation.

      - alert: TagmaCallKeepsRunning
        expr: tagma_abandoned_calls > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.replica }} still runs a call that passed its time limit. Restart it, to free that thread.

  - name: tagma-speed
    rules:
      - alert: TagmaReplicaLags
        expr: tagma_lag_slots > 512
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.replica }} stays far behind. Check its processor, disk and network.

      - alert: TagmaStageIsBacklogged
        expr: tagma_stage_queued > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The stage {{ $labels.stage }} of replica {{ $labels.replica }} does not keep up.

      - alert: TagmaSyncIsSlow
        expr: histogram_quantile(0.99, rate(tagma_log_sync_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.replica }} takes over 100 ms for some syncs of its log. Check its disk.

      - alert: TagmaCounterIsSlow
        expr: histogram_quantile(0.99, rate(tagma_usig_create_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The counter of replica {{ $labels.replica }} takes over 1 s for some USIG certificates. Check that usig-millis allows for it.

      - alert: TagmaFastPathIsLost
        expr: |
          1 - sum by (cluster) (rate(tagma_slow_path_slots_total[5m]))
            / sum by (cluster) (rate(tagma_batch_operations_count[5m])) < 0.5
          and max by (cluster) (tagma_speculates) == 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Most batches of cluster {{ $labels.cluster }} take the slow path. Look for a replica that is slow or down.

  - name: tagma-intrusion
    rules:
      - alert: TagmaCounterWasCloned
        expr: tagma_problem{kind="counter_cloned"} == 1
        labels: {severity: critical}
        annotations:
          summary: Replica {{ $labels.replica }} has proof that a trusted counter was cloned, so replicas may disagree. 'tagma status' says whose.

      - alert: TagmaReplicaBreaksRules
        expr: increase(tagma_rejected_total{peer=~"replica .*"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.replica }} has rejected a message from {{ $labels.peer }}. One of the two is faulty.

      - alert: TagmaStateWasDamaged
        expr: tagma_state_damaged_total > 0 unless tagma_state_damaged_total offset 1h == tagma_state_damaged_total
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.replica }} has found its state damaged. Check its disk, and who can write to it.

      - alert: TagmaManyRejections
        expr: rate(tagma_rejected_total{peer!~"replica .*"}[5m]) > 0.5
        for: 10m
        labels: {severity: info}
        annotations:
          summary: Replica {{ $labels.replica }} keeps rejecting the peer {{ $labels.peer }}. Its log says why.

      - alert: TagmaRecoveryIsSlow
        expr: tagma_recovering == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.replica }} has not finished its recovery, and counts as faulty until it has.

      - alert: TagmaRecoveryIsOverdue
        expr: time() - (tagma_recovery_last_end_seconds > 0) > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.replica }} has missed its daily recovery. See its watchdog's log.

      - alert: TagmaCounterIsUnprotected
        expr: tagma_usig_protects == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The counter of replica {{ $labels.replica }} stops no intruder. 'tagma status' says why.
