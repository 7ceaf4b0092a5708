package dev.tagma.internal.sim.protocol;

/** The kind of a run. */
public enum RunMode {
  /** Random faults, in a cluster whose configuration never changes. */
  PLAIN,
  /** Random faults, while admins change the configuration again and again. */
  EPOCHS,
  /** Random faults, while watchdogs start proactive recoveries again and again. */
  RECOVERIES,
  /** No random faults, but one fault that lasts for minutes. */
  SUSTAINED
}
