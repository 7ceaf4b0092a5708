package dev.tagma.client;

import java.util.List;

/**
 * Signals that a command was sent, but its result did not arrive. The command may have run or may
 * still run, at most once. If it runs, it does so before any later call of the same
 * {@code TagmaClient} object. Other objects and processes that use the same client folder do not
 * wait for it.
 */
public final class OutcomeUnknownException extends TagmaException {
  OutcomeUnknownException(String message, List<Integer> silentReplicas) {
    super(message, silentReplicas);
  }
}
