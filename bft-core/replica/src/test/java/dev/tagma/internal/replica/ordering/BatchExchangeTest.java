package dev.tagma.internal.replica.ordering;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.EnvelopeId;
import dev.tagma.internal.message.VouchCertificate;
import dev.tagma.internal.protocol.Batch;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Test;

class BatchExchangeTest {
  /**
   * Any peer can get such batches vouched for. An entry of a list takes 34 bytes on the wire, and
   * over 128 as objects, so the budget of 24 MiB has room for at most 48 of the batches.
   */
  @Test
  void aPeersBudgetCoversTheMemoryOfItsVouchCertificates() {
    EnvelopeId entry = new EnvelopeId(new ClientId("a"), Digest.of(Bytes.EMPTY));
    List<VouchCertificate> certificates = Collections.nCopies(
        Limits.BATCH_VOUCH_CERTIFICATES,
        new VouchCertificate(Collections.nCopies(Limits.VOUCH_LIST_ENVELOPES, entry), List.of()));
    BatchExchange.Inbox inbox = new BatchExchange.Inbox();

    for (int time = 0; time < 100; time++) {
      inbox.add(new Batch(time, Batch.NULL.seed(), List.of(), certificates));
    }

    assertThat(inbox.batches.size()).isBetween(1, 48);
  }
}
