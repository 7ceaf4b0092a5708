package dev.tagma.client;

import java.util.List;

/**
 * The service threw, or returned a result over the limit. All the request's writes were discarded.
 */
public final class ServiceException extends TagmaException {
  ServiceException(String message) {
    super(message, List.of());
  }
}
