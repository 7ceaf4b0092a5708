package dev.tagma.internal.metrics;

/**
 * One reason why a replica is not healthy.
 *
 * @param text a line for {@code /health}
 */
record Problem(Kind kind, String text) {
  /** Each is a value of the label {@code kind} of {@code tagma_problem}, which alerts select. */
  enum Kind {
    NOT_RUNNING,
    ORDERING_STUCK,
    TOO_FEW_PEERS,
    CHANGING_VIEW,
    FETCHING,
    COUNTER_AWAY,
    EXECUTION_STUCK,
    REQUEST_OVERDUE,
    NO_STABLE_CHECKPOINT,
    STATE_DIFFERS,
    COUNTER_CLONED,
    DISK_NEARLY_FULL,
    TIME_AHEAD,
    CLOCK_JUMPED
  }
}
