package dev.tagma.internal.usig;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class NonsecureUsigTest {
  private static final ReplicaId R0 = new ReplicaId(0);
  private static final ReplicaId R1 = new ReplicaId(1);
  private static final Digest A = Digest.of(Bytes.utf8("a"));
  private static final Digest B = Digest.of(Bytes.utf8("b"));

  @TempDir
  Path folder;

  @ParameterizedTest
  @EnumSource
  void bindsEachValueInTurnToOneMessage(UsigForm form) throws IOException {
    Usig usig = open(create(form), R0, 0);

    Ui first = usig.createUi(1, A);

    assertThat(usig.createUi(1, A)).as("a repeat").isEqualTo(first);
    assertThatThrownBy(() -> usig.createUi(1, B))
        .as("another message")
        .isInstanceOf(IllegalStateException.class);
    assertThatThrownBy(() -> usig.createUi(3, B))
        .as("a gap")
        .isInstanceOf(IllegalStateException.class);
    assertThat(usig.createUi(2, B).counter()).isEqualTo(2);
    assertThatThrownBy(() -> usig.createUi(1, A))
        .as("a step back")
        .isInstanceOf(IllegalStateException.class);
    assertThat(usig.counter()).isEqualTo(2);
  }

  @ParameterizedTest
  @EnumSource
  void givesTheSameUiAgainAfterARestart(UsigForm form) throws IOException {
    Cluster cluster = create(form);

    assertThat(open(cluster, R0, 6).createUi(7, A))
        .isEqualTo(open(cluster, R0, 6).createUi(7, A));
  }

  @ParameterizedTest
  @EnumSource
  void aUiFailsForAnotherMessageValueReplicaOrCluster(UsigForm form) throws IOException {
    Cluster cluster = create(form);
    Ui ui = open(cluster, R0, 0).createUi(1, A);
    Usig judge = open(cluster, R1, 0);

    assertThat(judge.verifyUi(R0, ui, A)).isTrue();
    assertThat(judge.verifyUi(R0, ui, B)).isFalse();
    assertThat(judge.verifyUi(R0, new Ui(2, ui.certificate()), A)).isFalse();
    assertThat(judge.verifyUi(R0, new Ui(1, Bytes.EMPTY), A)).isFalse();
    assertThat(judge.verifyUi(R1, ui, A)).isFalse();
    assertThat(judge.verifyUi(new ReplicaId(9), ui, A)).isFalse();
    assertThat(open(cluster(form, cluster.members()), R1, 0).verifyUi(R0, ui, A))
        .isFalse();
  }

  @ParameterizedTest
  @EnumSource
  void aKeyOfAnotherClusterIsRefused(UsigForm form) throws IOException {
    Cluster ours = create(form);
    folder = folder.resolve("theirs");
    create(form);

    assertThatThrownBy(() -> open(ours, R1, 0))
        .isInstanceOf(ConfigException.class)
        .hasMessageContainingAll("usig.key", "replica 1");
  }

  private Cluster create(UsigForm form) throws IOException {
    UsigKeys usigKeys = new UsigKeys(form);
    List<Cluster.Member> members = new ArrayList<>();
    for (int i = 0; i < 3; i++) {
      KeyFolder keys = new KeyFolder(Files.createDirectories(folder.resolve("r" + i)));
      members.add(new Cluster.Member(
          new ReplicaId(i),
          new Address("localhost", i),
          keys.generate("r" + i),
          usigKeys.generate(keys)));
    }
    return cluster(form, members);
  }

  private static Cluster cluster(UsigForm form, List<Cluster.Member> members) {
    return new Cluster(
        KeyFolder.random(Cluster.ID_BYTES),
        0,
        ProtocolKind.MINBFT,
        1,
        0,
        new ServiceSpec("kv", Optional.empty()),
        form,
        Cadence.DEFAULT,
        members,
        Map.of());
  }

  private Usig open(Cluster cluster, ReplicaId id, long counter) {
    Bytes secret = UsigKeys.read(new KeyFolder(folder.resolve("r" + id.index())), cluster, id);
    return new NonsecureUsig(cluster, id, Ed25519Signatures.fastest(), secret, counter);
  }
}
