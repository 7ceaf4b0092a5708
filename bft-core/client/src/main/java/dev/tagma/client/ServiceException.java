package dev.tagma.client;

import java.util.List;

/**
 * Signals that a call failed in the service: the service threw an exception, exceeded a limit such
 * as the size of a result, or the call was aborted. All writes of the call were discarded.
 */
public final class ServiceException extends TagmaException {
  ServiceException(String message) {
    super(message, List.of());
  }
}
