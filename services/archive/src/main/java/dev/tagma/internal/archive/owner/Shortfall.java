package dev.tagma.internal.archive.owner;

import java.io.IOException;

/**
 * Too few providers have done something. The message says what is wrong with each, in safe text.
 */
public final class Shortfall extends IOException {
  Shortfall(String message) {
    super(message);
  }
}
