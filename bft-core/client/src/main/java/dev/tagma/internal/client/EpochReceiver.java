package dev.tagma.internal.client;

import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.link.Receiver;

/** A client's receiver of connection events, which is also told when a new epoch begins. */
public interface EpochReceiver extends Receiver {
  /**
   * Reports that a later epoch has begun, with this client's keyring for it. No more messages
   * arrive from the connections of earlier epochs.
   */
  void epochEntered(Keyring keyring);

  /**
   * Reports that a later epoch has begun in which this client cannot take part, because it has been
   * revoked or given other keys.
   */
  void excluded(String reason);
}
