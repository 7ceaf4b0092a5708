package dev.tagma.internal.meter;

/** Unwinds a call that has run out of its budget or was cancelled. Metered code cannot catch it. */
final class CallStopped extends Error {
  CallStopped(String reason) {
    super(reason, null, false, false);
  }
}
