package dev.tagma.internal.crypto;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.TestCluster;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Objects;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class KeysTest {
  private static final ReplicaId R0 = new ReplicaId(0);
  private static final ReplicaId R1 = new ReplicaId(1);
  private static final Digest CONTENT = Digest.of(Bytes.utf8("content"));

  @TempDir
  Path folder;

  private TestCluster ours;

  @BeforeEach
  void create() throws IOException {
    ours = TestCluster.create(folder.resolve("ours"), 7400);
  }

  @Test
  void onlyTheOwnerCanReadKeyFiles() throws IOException {
    assertThat(Folders.list(ours.folderOf(R0).resolve("keys")))
        .hasSize(3)
        .allSatisfy(
            file -> assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(file)))
                .isEqualTo("rw-------"));
  }

  @Test
  void aSignatureHoldsOnlyForItsSenderDomainContentClusterAndEpoch() {
    Bytes signature = ours.keyring(R0).sign(SignatureDomain.CHECKPOINT, CONTENT);
    Keyring verifier = ours.keyring(R1);

    assertThat(verifier.verify(R0, SignatureDomain.CHECKPOINT, CONTENT, signature))
        .isTrue();
    assertThat(verifier.verify(R1, SignatureDomain.CHECKPOINT, CONTENT, signature))
        .isFalse();
    assertThat(verifier.verify(new ReplicaId(7), SignatureDomain.CHECKPOINT, CONTENT, signature))
        .isFalse();
    assertThat(verifier.verify(R0, SignatureDomain.ENVELOPE, CONTENT, signature))
        .isFalse();
    assertThat(verifier.verify(R0, SignatureDomain.CHECKPOINT, Digest.of(Bytes.EMPTY), signature))
        .isFalse();
    assertThat(sameKeysIn(KeyFolder.random(ClusterConfig.ID_BYTES), 0)
            .verify(R0, SignatureDomain.CHECKPOINT, CONTENT, signature))
        .isFalse();
    assertThat(sameKeysIn(ours.cluster().id(), 1)
            .verify(R0, SignatureDomain.CHECKPOINT, CONTENT, signature))
        .isFalse();
  }

  @ParameterizedTest
  @ValueSource(strings = {"signing.key", "tls.key", "tls.crt"})
  void aKeyOfAnotherClusterIsRefusedWithItsFileName(String name) throws IOException {
    TestCluster otherCluster = TestCluster.create(folder.resolve("theirs"), 7400);
    Path file = ours.folderOf(R1).resolve("keys").resolve(name);
    Files.copy(
        otherCluster.folderOf(R1).resolve("keys").resolve(name),
        file,
        StandardCopyOption.REPLACE_EXISTING);

    assertThatThrownBy(
            () -> List.of(ours.keyring(R1), ours.tls(R1)).forEach(Objects::requireNonNull))
        .isInstanceOf(ConfigException.class)
        .hasMessageContainingAll(file.toString(), "replica 1", "another cluster");
  }

  private Keyring sameKeysIn(Bytes id, long epoch) {
    ClusterConfig old = ours.cluster();
    ClusterConfig other = new ClusterConfig(
        id,
        epoch,
        old.protocol(),
        old.f(),
        0,
        old.service(),
        old.usigForm(),
        old.checkpointInterval(),
        old.members(),
        old.clients(),
        ExecutionRules.LATEST,
        new ReplicaId(0),
        old.initialCheckpoint());
    return new TestCluster(ours.folder(), other).keyring(R1);
  }
}
