package dev.tagma.internal.protocol;

import dev.tagma.internal.codec.Encodable;
import java.util.function.Supplier;

/** A protocol's access to the replica's log. */
public interface ProtocolLog {
  /**
   * Writes one of the protocol's records to the log. Later messages and USIG calls wait until the
   * record is on disk. After a restart, the record is passed to {@link Protocol.Factory#replay}.
   */
  void write(Encodable record);

  /**
   * Writes one of the protocol's records to the log, without making anything wait for the disk. A
   * crash may lose the record, unless a later record has reached the disk.
   */
  void writeLazily(Encodable record);

  /**
   * Returns the exception that stops the replica because its log has lost records. A replica that
   * has forgotten a vote could contradict that vote.
   *
   * @param evidence describes for the operator what the log lacks
   */
  RuntimeException incomplete(String evidence);

  /**
   * Throws {@link #incomplete} unless the log holds a message that the replica is known to have
   * sent.
   */
  default void requireLogged(boolean isLogged, Supplier<String> evidence) {
    if (!isLogged) {
      throw incomplete(evidence.get());
    }
  }
}
