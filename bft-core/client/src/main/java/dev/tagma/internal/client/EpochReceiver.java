package dev.tagma.internal.client;

import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.link.Receiver;

/** A client's receiver, which is also told when the cluster changes. */
public interface EpochReceiver extends Receiver {
  /** Says that a later epoch has begun. No connection of an earlier one brings more. */
  void entered(Keyring keyring);

  /** Says that a later epoch has begun, in which this client has no say. */
  void excluded(String reason);
}
