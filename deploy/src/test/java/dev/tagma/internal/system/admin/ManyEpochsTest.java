package dev.tagma.internal.system.admin;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.epoch.Anchor;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.system.fixture.GeneratedEpochChain;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Tests how a folder with a chain of epochs is read: which epoch certificates are read again, which
 * are trusted, and which have their signatures verified.
 */
class ManyEpochsTest {
  private static final int EPOCHS = 24;
  private static final ReplicaId RENEWED_REPLICA = new ReplicaId(1);

  @TempDir
  Path root;

  private GeneratedEpochChain chain;
  private Path folder;
  /** The configuration of each epoch, by epoch number. */
  private final List<ClusterConfig> configs = new ArrayList<>();

  @BeforeEach
  void writeAChain() throws IOException {
    chain = new GeneratedEpochChain(root.resolve("c"));
    folder = root.resolve("c/replica-3");
    configs.add(chain.grow(0).current());
    while (configs.size() <= EPOCHS) {
      configs.add(chain.grow(1).current());
    }
    EpochFolder.extend(folder, chain.grow(0));
  }

  @Test
  void aChainReadFromAFolderHasTheSameEpochsAndKeysAsTheVerifiedChain() {
    for (EpochChain epochs : List.of(chain.grow(0), EpochFolder.readAll(folder))) {
      for (ClusterConfig config : configs) {
        assertThat(epochs.configAt(config.epoch())).isEqualTo(config);
        assertThat(config.keys().values()).allMatch(keys -> epochs.hasKnownTlsKey(keys.tls()));
        assertThat(epochs.lastWithSigningKey(
                RENEWED_REPLICA, config.member(RENEWED_REPLICA).keys().signing()))
            .contains(config);
      }
    }
    Digest later = chain.grow(1).current().member(RENEWED_REPLICA).keys().tls();
    assertThat(EpochFolder.readAll(folder).hasKnownTlsKey(later)).isFalse();
  }

  @Test
  void aDamagedOldEpochCertificateIsFoundAtAStartButNotReadAtAChange() throws IOException {
    EpochFolder.readAll(folder);
    Files.write(folder.resolve("epochs/5"), new byte[] {0}, StandardOpenOption.APPEND);

    EpochFolder.extend(folder, chain.grow(1));
    assertThat(EpochFolder.readAll(folder).number()).isEqualTo(EPOCHS + 1);

    // The process remembers what it has read of each folder. A copy is read in full, as at a start.
    Folders.copy(folder, root.resolve("unread"));
    assertThatThrownBy(() -> EpochFolder.readAll(root.resolve("unread")))
        .hasMessageContainingAll("epochs/5", "damaged");
  }

  @Test
  void aBadSignatureIsFoundOnlyInEpochsAfterTheAnchorOrAfterClusterYaml() throws IOException {
    Path file = folder.resolve("epochs/5");
    byte[] good = Files.readAllBytes(file);
    byte[] body = Arrays.copyOfRange(good, 1 + Digest.BYTES, good.length);
    // Flips a bit in a signature of the epoch certificate, and gives the file a matching checksum.
    body[body.length - 2] ^= 1;
    Files.write(
        file, new Encoder().tag(good[0]).value(Digest.of(body)).raw(body).toArray());

    assertThat(EpochFolder.readAll(folder).number()).isEqualTo(EPOCHS);
    assertThatThrownBy(() -> Anchor.of(configs.get(4)).check(EpochFolder.readAll(folder)))
        .hasMessageContaining("have not signed");
    Anchor.parse(Anchor.of(configs.get(5)).toString().toUpperCase(Locale.ROOT) + "\r\n")
        .check(EpochFolder.readAll(folder));
    ClusterFile.write(folder, configs.get(4));
    assertThatThrownBy(() -> EpochFolder.readAll(folder)).hasMessageContaining("have not signed");
  }

  @Test
  void aRecreatedFolderIsNotMistakenForTheFolderThatWasReadBefore() throws IOException {
    EpochFolder.readAll(folder);
    Folders.delete(root.resolve("c"));
    EpochChain other = new GeneratedEpochChain(root.resolve("c")).grow(EPOCHS);
    EpochFolder.extend(folder, other);

    assertThat(EpochFolder.readAll(folder).certificatesSince(0))
        .isEqualTo(other.certificatesSince(0));
  }

  @Test
  void aClientSavesTheNewestEpochWithItsOwnAddressesAndNeverGoesBack() throws IOException {
    Path client = root.resolve("c/client");
    Path file = client.resolve(ClusterFile.NAME);
    Files.writeString(file, Files.readString(file).replace("127.0.0.1", "localhost"));
    EpochChain earlier = chain.grow(0);
    EpochChain later = chain.grow(3);

    EpochFolder.advanceClusterFile(client, later);
    EpochFolder.advanceClusterFile(client, earlier);

    ClusterConfig saved = ClusterFile.read(client);
    assertThat(saved.digest()).isEqualTo(later.current().digest());
    assertThat(saved.initialCheckpoint()).isEqualTo(later.current().initialCheckpoint());
    assertThat(saved.members()).allMatch(member -> member.address().host().equals("localhost"));
  }
}
