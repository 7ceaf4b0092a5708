package dev.tagma.internal.meter;

/**
 * The error that unwinds a call which has used up its budget or was cancelled. Metered code cannot
 * catch it and go on, because the probe at the start of each handler throws it again.
 */
final class CallStoppedError extends Error {
  CallStoppedError(String reason) {
    super(reason, null, false, false);
  }
}
