package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.ForwardingHost;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** What a replica holds back while its disk syncs. */
class OutboxTest {
  private static final ReplicaId FLOODED = new ReplicaId(3);

  @Test
  void whatWaitsForOnePeerIsBoundedAndCrowdsOutNothingForTheOthers() {
    Script script = new Script(ProtocolKind.PBFT, 1);
    Encodable filler = out -> out.raw(Bytes.of(new byte[64 << 10]));
    Encodable marker = out -> out.raw(Bytes.of(new byte[65 << 10]));
    AtomicBoolean flooded = new AtomicBoolean();
    script.sim.replica(0).software().wrapHost(host -> new ForwardingHost(host) {
      @Override
      public boolean propose() {
        boolean proposed = super.propose();
        // The batch has just been logged, so all that follows waits for a sync.
        if (proposed && !flooded.getAndSet(true)) {
          IntStream.range(0, 1_000).forEach(i -> send(FLOODED, filler));
          send(new ReplicaId(1), marker);
          broadcast(marker);
        }
        return proposed;
      }
    });
    List<Principal> receivers = new ArrayList<>();
    script.sim.network().setFilter((from, to, bytes) -> {
      boolean large = bytes.length > 64 << 10;
      if (large) {
        receivers.add(to);
      }
      return !large;
    });

    script.startAllBut().settle();
    script.write(1);

    assertThat(Collections.frequency(receivers, new ReplicaId(1))).isEqualTo(2);
    assertThat(Collections.frequency(receivers, new ReplicaId(2))).isOne();
    assertThat(Collections.frequency(receivers, FLOODED)).isBetween(2, 100);
  }
}
