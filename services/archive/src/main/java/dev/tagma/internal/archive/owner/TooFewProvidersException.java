package dev.tagma.internal.archive.owner;

import java.io.IOException;

/**
 * Too few providers answered, stored some data or returned it. The message gives each provider's
 * last error, and is safe to print on a terminal.
 */
public final class TooFewProvidersException extends IOException {
  TooFewProvidersException(String message) {
    super(message);
  }
}
