package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.function.Consumer;

/**
 * The replica's trusted counter, for a protocol whose messages form a stream. It is not part of the
 * {@link Host}, so that the other protocols cannot reach it. The protocol calls it on the ordering
 * stage.
 */
public interface TrustedCounter {
  /**
   * Verifies USIG certificates. Thread-safe. See {@code verifyUI} in section 2 of the MinBFT paper
   * (Veronese and others, 2013).
   */
  interface UiVerifier {
    /**
     * Returns whether the trusted counter of {@code creator} made this certificate for the message
     * with this digest.
     */
    boolean verifyUi(ReplicaId creator, UsigCertificate ui, Digest message);
  }

  /**
   * The counter just after it was opened. {@link #value} and {@link #skipValue} may block, so a
   * protocol calls them only while it starts.
   */
  interface Opened extends UiVerifier {
    /** Returns the last counter value that was certified, or 0 if there is none. */
    long value();

    /**
     * Spends the next counter value on an empty message. This advances a counter that is short of
     * the value at which the epoch starts its stream.
     */
    void skipValue();
  }

  /**
   * Opens the counter. The protocol calls this once, when it starts.
   *
   * @param certified the highest counter value that the log shows to have been certified
   * @param onCertified receives each USIG certificate that {@link #certify} has asked for, as a
   *     later event of the ordering stage
   */
  Opened open(long certified, Consumer<UsigCertificate> onCertified);

  /**
   * Asks the counter to bind a message's digest to a counter value, once everything logged so far
   * is on disk. See {@code createUI} in the MinBFT paper, section 2.
   */
  void certify(long counter, Digest message);

  /**
   * Returns false while a throttled trusted counter would only keep a new call waiting. This is
   * only advice: {@link #certify} works regardless, but a protocol that waits can put more votes
   * into its next bundle.
   */
  boolean isReady();

  /**
   * Reports, for the metrics, the size of this replica's own stream after its proven truncation
   * point.
   */
  void reportStreamBytes(int bytes);
}
