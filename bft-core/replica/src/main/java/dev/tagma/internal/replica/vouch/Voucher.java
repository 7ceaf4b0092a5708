package dev.tagma.internal.replica.vouch;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.MacKey;
import dev.tagma.internal.message.EnvelopeId;
import dev.tagma.internal.message.Vouch;
import dev.tagma.internal.replica.peer.PeerMessage;
import java.util.BitSet;

/**
 * A backup's part in vouching. A vouch says only who has sent an envelope, which is true in any
 * view and after any crash. So it needs neither the log nor the trusted counter, and is made on the
 * verify stage. Thread-safe.
 */
public record Voucher(Keyring keyring, ReplicaId self, ClientKeys keys) {
  /** Vouches for each envelope of a list that has its client's MAC for this replica. */
  public PeerMessage.Vouched answer(PeerMessage.AskToVouch ask) {
    BitSet vouched = new BitSet();
    for (int i = 0; i < ask.list().size(); i++) {
      EnvelopeId envelope = ask.list().get(i);
      vouched.set(
          i,
          EnvelopeId.mayBeVouchedFor(envelope.client(), keyring.cluster())
              && keys.of(envelope.client())
                  .verify(MacKey.Purpose.ENVELOPE, envelope.digest(), ask.macs().get(i)));
    }
    Digest list = EnvelopeId.digestOf(ask.list());
    return new PeerMessage.Vouched(list, Vouch.sign(keyring, self, list, vouched));
  }
}
