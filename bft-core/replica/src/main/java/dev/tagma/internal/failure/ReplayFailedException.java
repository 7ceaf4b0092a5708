package dev.tagma.internal.failure;

import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.text.Text;

/**
 * Stops a replica whose log or state passes its checksums, but breaks the code that replays it.
 * Either an intruder has written it, or there is a bug, so the cause is kept for its stack trace.
 */
public final class ReplayFailedException extends FatalException {
  public ReplayFailedException(RuntimeException cause) {
    super(
        "its log cannot be replayed: " + Text.printable(cause.toString())
            + ". Keep its data folder as evidence, and use 'tagma admin recover', or 'tagma admin replace-replica'",
        cause);
  }
}
