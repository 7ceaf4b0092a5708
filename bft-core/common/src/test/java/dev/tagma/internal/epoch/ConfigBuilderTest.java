package dev.tagma.internal.epoch;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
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

class ConfigBuilderTest {
  @ParameterizedTest
  @CsvSource({
    "MINBFT, 1, SIGNATURE, ZYZZYVA, 1, 3",
    "MINBFT, 1, HMAC, ZYZZYVA, 1, 0123",
    "MINBFT, 2, HMAC, ZYZZYVA, 1, ''",
    "ZYZZYVA, 1, SIGNATURE, ZYZZYVA5, 1, 45",
    "ZYZZYVA, 1, SIGNATURE, MINBFT, 1, 012",
    "MINBFT, 1, HMAC, MINZYZZYVA, 1, ''"
  })
  void onlyAddedReplicasSharedKeysAndNewStreamsNeedNewCounters(
      ProtocolKind from,
      int oldF,
      UsigForm form,
      ProtocolKind to,
      int newF,
      String needNewCounters) {
    ConfigBuilder builder = new ConfigBuilder(cluster(from, oldF, form));
    builder.setProtocol(to, newF, 0);

    assertThat(builder.planNewCounters(List.of(), form).stream()
            .map(replica -> Integer.toString(replica.index()))
            .collect(Collectors.joining()))
        .isEqualTo(needNewCounters);
  }

  @ParameterizedTest
  @CsvSource({"MINZYZZYVA, true", "ZYZZYVA, false"})
  void aKeptCounterHasAStartValueOnlyIfItsStreamContinues(
      ProtocolKind to, boolean streamContinues) {
    ClusterConfig old = cluster(ProtocolKind.MINBFT, 2, UsigForm.SIGNATURE);
    ConfigBuilder builder = new ConfigBuilder(old);
    builder.setProtocol(to, 1, 0);
    Map<ReplicaId, List<Long>> answers = new HashMap<>();
    old.replicas().forEach(replica -> answers.put(replica, Collections.nCopies(5, 7L)));

    ClusterConfig next =
        CounterStartValues.assign(builder.buildChange(), old, answers).applyTo(old);

    assertThat(next.replicas()).allMatch(replica -> next.hasSameCounter(replica, old));
    assertThat(next.members()).allMatch(member -> member.usigStart() == (streamContinues ? 7 : 0));
  }

  private static ClusterConfig cluster(ProtocolKind protocol, int f, UsigForm form) {
    ClientId admin = new ClientId("admin");
    return new ClusterConfig(
        KeyFolder.random(ClusterConfig.ID_BYTES),
        0,
        protocol,
        f,
        0,
        new ServiceSpec("kv", Optional.empty()),
        form,
        CheckpointInterval.DEFAULT,
        IntStream.range(0, protocol.replicas(f))
            .mapToObj(index -> new ClusterConfig.Member(
                new ReplicaId(index),
                new Address("a", index + 1),
                keys(),
                new UsigPin(UsigBackend.NONSECURE, KeyFolder.random(Signatures.KEY_BYTES), 0)))
            .toList(),
        Map.of(admin, new ClusterConfig.Client(admin, Caller.Role.ADMIN, keys())),
        ExecutionRules.LATEST,
        new ReplicaId(0),
        Optional.empty());
  }

  private static PublicKeys keys() {
    Bytes signing = KeyFolder.random(PublicKeys.SIGNING_BYTES);
    return new PublicKeys(signing, Digest.of(signing));
  }
}
