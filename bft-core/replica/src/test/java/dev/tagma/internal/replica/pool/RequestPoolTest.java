package dev.tagma.internal.replica.pool;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.EnvelopeId;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.VouchCertificate;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.keys.SimKeys;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

/**
 * Tests of an envelope that is vouched for with a bad signature, and also comes with a good one.
 */
class RequestPoolTest {
  private final SimKeys keys =
      new SimKeys(ProtocolKind.PBFT, 1, 0, CheckpointInterval.DEFAULT, UsigForm.HMAC);
  private final RequestPool pool = new RequestPool(keys.cluster(), new Scheduler(1).clock(() -> 0));
  private final Envelope signed = signedBy(SimKeys.FAULTY_CLIENT);

  RequestPoolTest() {
    Envelope vouched = signedBy(SimKeys.READER);
    pool.addVouched(
        vouched,
        new VouchCertificate(List.of(EnvelopeId.of(vouched)), List.of()),
        MemoryPermit.NONE);
  }

  /** The second batch has no certificate, so the bad signature would make it invalid. */
  @Test
  void aForwardThatWasSkippedIsOrderedAgainWithItsGoodSignature() {
    assertThat(RequestPool.certificatesOf(pool.takeBatch(1, false))).hasSize(1);
    pool.addForwarded(new ReplicaId(1), signed);
    pool.onExecuted(1, new SlotReport(Set.of(signed.digest()), Set.of(), Map.of()));
    assertThat(pool.takeBatch(2, false))
        .extracting(request -> request.envelope.signature())
        .containsExactly(signed.signature());
  }

  @Test
  void theCopyThatTheClientResendsOutlastsTheView() {
    pool.add(signed, false, MemoryPermit.NONE);
    assertThat(pool.drain()).containsExactly(signed);
  }

  private Envelope signedBy(ClientId signer) {
    return Envelope.sign(
        new Envelope.Header(SimKeys.FAULTY_CLIENT, new SessionId(1, 1), 0, 0),
        List.of(Operation.NOTHING),
        keys.keyring(signer));
  }
}
