package dev.tagma.internal.redis.resp;

import dev.tagma.Bytes;
import java.util.List;

/**
 * One parsed unit of what a Redis client has sent: a command, an error, or the end of its input.
 */
public sealed interface ClientInput {
  /** The estimated memory that a word takes in addition to its bytes. */
  int WORD_OVERHEAD_BYTES = 64;

  /** The estimated memory that a command takes in addition to its words. */
  int COMMAND_OVERHEAD_BYTES = 192;

  /** A complete command. It has at least one word, except for a blank command before login. */
  record Complete(List<Bytes> words) implements ClientInput {
    public long memoryBytes() {
      long bytes = COMMAND_OVERHEAD_BYTES;
      for (Bytes word : words) {
        bytes += WORD_OVERHEAD_BYTES + word.size();
      }
      return bytes;
    }
  }

  /**
   * A command that exceeds a size limit. It is skipped and gets an error, and the connection goes
   * on.
   */
  record TooLarge(String reason) implements ClientInput {}

  /**
   * Bytes that are not a valid command. The start of the next command cannot be found, so the
   * connection must close.
   */
  record Malformed(String reason) implements ClientInput {}

  /** The end of the client's input. The client may still read the replies that are outstanding. */
  record EndOfInput() implements ClientInput {}
}
