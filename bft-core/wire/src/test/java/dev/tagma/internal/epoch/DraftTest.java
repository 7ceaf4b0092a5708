package dev.tagma.internal.epoch;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Signatures;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DraftTest {
  @ParameterizedTest
  @CsvSource({
    "MINBFT, 1, SIGNATURE, ZYZZYVA, 1, 3",
    "MINBFT, 1, HMAC, ZYZZYVA, 1, 0123",
    "MINBFT, 2, HMAC, ZYZZYVA, 1, ''",
    "ZYZZYVA, 1, SIGNATURE, ZYZZYVA5, 1, 45",
    "ZYZZYVA, 1, SIGNATURE, MINBFT, 1, 012",
    "MINBFT, 1, HMAC, MINZYZZYVA, 1, ''"
  })
  void countersAreRenewedForNewSeatsSharedKeysAndNewStreamsOnly(
      ProtocolKind from, int oldF, UsigForm form, ProtocolKind to, int newF, String renewed) {
    Draft draft = new Draft(cluster(from, oldF, form));
    draft.reshape(to, newF, 0);

    assertThat(draft.renewCounters(List.of(), form).stream()
            .map(replica -> Integer.toString(replica.index()))
            .collect(Collectors.joining()))
        .isEqualTo(renewed);
  }

  @ParameterizedTest
  @CsvSource({"MINZYZZYVA, true", "ZYZZYVA, false"})
  void aKeptCounterHasAStartValueOnlyIfItsStreamGoesOn(ProtocolKind to, boolean goesOn) {
    Cluster old = cluster(ProtocolKind.MINBFT, 2, UsigForm.SIGNATURE);
    Draft draft = new Draft(old);
    draft.reshape(to, 1, 0);
    Map<ReplicaId, List<Long>> answers = new HashMap<>();
    old.replicas().forEach(replica -> answers.put(replica, Collections.nCopies(5, 7L)));

    Cluster next = StartValues.add(draft.change(), old, answers).applyTo(old);

    assertThat(next.replicas()).allMatch(replica -> next.hasSameCounter(replica, old));
    assertThat(next.members()).allMatch(member -> member.usigStart() == (goesOn ? 7 : 0));
  }

  private static Cluster cluster(ProtocolKind protocol, int f, UsigForm form) {
    ClientId admin = new ClientId("admin");
    return new Cluster(
        KeyFolder.random(Cluster.ID_BYTES),
        0,
        protocol,
        f,
        0,
        new ServiceSpec("kv", Optional.empty()),
        form,
        Cadence.DEFAULT,
        IntStream.range(0, protocol.replicas(f))
            .mapToObj(index -> new Cluster.Member(
                new ReplicaId(index),
                new Address("a", index + 1),
                keys(),
                new UsigPin(UsigBackend.NONSECURE, KeyFolder.random(Signatures.KEY_BYTES), 0)))
            .toList(),
        Map.of(admin, new Cluster.Client(admin, Caller.Role.ADMIN, keys())),
        ExecutionRules.LATEST,
        new ReplicaId(0),
        Optional.empty());
  }

  private static PublicKeys keys() {
    Bytes signing = KeyFolder.random(PublicKeys.SIGNING_BYTES);
    return new PublicKeys(signing, Digest.of(signing));
  }
}
