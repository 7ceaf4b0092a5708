package dev.tagma.internal.usig.daemon;

/**
 * A permanent failure of a trusted counter, which no retry will fix. The message says what
 * happened, and what to do next.
 */
public final class CounterRefusedException extends IllegalStateException {
  public CounterRefusedException(String message) {
    super(message);
  }
}
