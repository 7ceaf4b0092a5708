package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import java.util.List;

/** What a client has sent, one command at a time. */
sealed interface Input {
  /** What a word is taken to cost in memory beside its bytes. */
  int WORD_OVERHEAD_BYTES = 64;

  /** What a command costs beside its words. */
  int COMMAND_OVERHEAD_BYTES = 192;

  /** A command's words, of which there is at least one. */
  record Whole(List<Bytes> words) implements Input {
    long memoryBytes() {
      long bytes = COMMAND_OVERHEAD_BYTES;
      for (Bytes word : words) {
        bytes += WORD_OVERHEAD_BYTES + word.size();
      }
      return bytes;
    }
  }

  /** A command that is over a limit, and is passed over. */
  record TooLarge(String reason) implements Input {}

  /** Bytes that are no command, so that the next one cannot be found. */
  record Broken(String reason) implements Input {}

  /** The client will send no more, but may still read. */
  record End() implements Input {}
}
