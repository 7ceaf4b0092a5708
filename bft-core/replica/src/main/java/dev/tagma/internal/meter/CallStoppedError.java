package dev.tagma.internal.meter;

/**
 * The error that unwinds a call which has used up its budget or was cancelled. Metered code cannot
 * catch it and go on, because every exception handler that could go on begins with an inserted call
 * that throws it again.
 */
final class CallStoppedError extends Error {
  CallStoppedError(String reason) {
    super(reason, null, false, false);
  }
}
