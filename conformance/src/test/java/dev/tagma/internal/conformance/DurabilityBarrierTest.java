package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.sim.protocol.ForwardingHistoryWriter;
import dev.tagma.internal.sim.protocol.Hosts;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** A test of the limits on the messages that a replica holds back until its log is synced. */
class DurabilityBarrierTest {
  private static final ReplicaId FLOODED = new ReplicaId(3);

  /**
   * While the primary waits for a sync, it sends 1,000 messages of 64 KiB to replica 3. Then it
   * sends one message to replica 1, and broadcasts one. Most of the messages to replica 3 must be
   * dropped, and none of the others.
   */
  @Test
  void whatWaitsForOnePeerIsBoundedAndCrowdsOutNothingForTheOthers() {
    ScriptedCluster script = new ScriptedCluster(ProtocolKind.PBFT, 1);
    Encodable filler = out -> out.raw(Bytes.of(new byte[64 << 10]));
    Encodable marker = out -> out.raw(Bytes.of(new byte[65 << 10]));
    AtomicBoolean flooded = new AtomicBoolean();
    script
        .sim
        .replica(0)
        .build()
        .wrapHost(host ->
            Hosts.withHistoryWriter(host, new ForwardingHistoryWriter(host.historyWriter()) {
              @Override
              public boolean propose() {
                boolean proposed = super.propose();
                // The batch has just been logged, so every message that is sent now waits for the
                // log's
                // sync.
                if (proposed && !flooded.getAndSet(true)) {
                  IntStream.range(0, 1_000).forEach(i -> host.network().send(FLOODED, filler));
                  host.network().send(new ReplicaId(1), marker);
                  host.network().broadcast(marker);
                }
                return proposed;
              }
            }));
    List<Principal> receivers = new ArrayList<>();
    script.sim.network().setFilter((from, to, bytes) -> {
      boolean large = bytes.length > 64 << 10;
      if (large) {
        receivers.add(to);
      }
      return !large;
    });

    script.startAllBut().runBriefly();
    script.write(1);

    assertThat(Collections.frequency(receivers, new ReplicaId(1))).isEqualTo(2);
    assertThat(Collections.frequency(receivers, new ReplicaId(2))).isOne();
    assertThat(Collections.frequency(receivers, FLOODED)).isBetween(2, 100);
  }
}
