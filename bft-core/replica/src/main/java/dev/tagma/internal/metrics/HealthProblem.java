package dev.tagma.internal.metrics;

/**
 * One reason why a replica is not healthy.
 *
 * @param text the line that {@code /health} prints for it
 */
record HealthProblem(Kind kind, String text) {
  /**
   * The kinds of problem. Each name, in lower case, is a value of the label {@code kind} of the
   * metric {@code tagma_problem}. Alert rules select on those values, so the names must not change.
   */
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
