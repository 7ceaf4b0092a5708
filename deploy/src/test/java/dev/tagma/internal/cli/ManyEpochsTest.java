package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.epoch.Anchor;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.util.Folders;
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

/** What is read, trusted and verified of a folder with a chain of epochs. */
class ManyEpochsTest {
  private static final int EPOCHS = 24;
  private static final ReplicaId RENEWED = new ReplicaId(1);

  @TempDir
  Path root;

  private LongChain chain;
  private Path folder;
  private final List<Cluster> clusters = new ArrayList<>();

  @BeforeEach
  void writeAChain() throws IOException {
    chain = new LongChain(root.resolve("c"));
    folder = root.resolve("c/replica-3");
    clusters.add(chain.grow(0).current());
    while (clusters.size() <= EPOCHS) {
      clusters.add(chain.grow(1).current());
    }
    EpochFolder.extend(folder, chain.grow(0));
  }

  @Test
  void aChainThatIsReadHasEveryEpochAndKeyOfTheOneThatWasVerified() {
    for (Epochs epochs : List.of(chain.grow(0), EpochFolder.readAll(folder))) {
      for (Cluster cluster : clusters) {
        assertThat(epochs.at(cluster.epoch())).isEqualTo(cluster);
        assertThat(cluster.keys().values()).allMatch(keys -> epochs.hasKnown(keys.tls()));
        assertThat(epochs.lastWith(RENEWED, cluster.member(RENEWED).keys().signing()))
            .contains(cluster);
      }
    }
    Digest later = chain.grow(1).current().member(RENEWED).keys().tls();
    assertThat(EpochFolder.readAll(folder).hasKnown(later)).isFalse();
  }

  @Test
  void aChangeReadsNoOldHandoverButAStartFindsOneDamaged() throws IOException {
    EpochFolder.readAll(folder);
    Files.write(folder.resolve("epochs/5"), new byte[] {0}, StandardOpenOption.APPEND);

    EpochFolder.extend(folder, chain.grow(1));
    assertThat(EpochFolder.readAll(folder).number()).isEqualTo(EPOCHS + 1);

    Folders.copy(folder, root.resolve("unread"));
    assertThatThrownBy(() -> EpochFolder.readAll(root.resolve("unread")))
        .hasMessageContainingAll("epochs/5", "damaged");
  }

  @Test
  void aBadSignatureIsFoundBeyondTheConfigurationAndFromAnEarlierAnchor() throws IOException {
    Path file = folder.resolve("epochs/5");
    byte[] good = Files.readAllBytes(file);
    byte[] body = Arrays.copyOfRange(good, 1 + Digest.BYTES, good.length);
    body[body.length - 2] ^= 1;
    Files.write(
        file, new Encoder().tag(good[0]).value(Digest.of(body)).raw(body).toArray());

    assertThat(EpochFolder.readAll(folder).number()).isEqualTo(EPOCHS);
    assertThatThrownBy(() -> Anchor.of(clusters.get(4)).check(EpochFolder.readAll(folder)))
        .hasMessageContaining("have not signed");
    Anchor.parse(Anchor.of(clusters.get(5)).toString().toUpperCase(Locale.ROOT) + "\r\n")
        .check(EpochFolder.readAll(folder));
    ClusterFile.write(folder, clusters.get(4));
    assertThatThrownBy(() -> EpochFolder.readAll(folder)).hasMessageContaining("have not signed");
  }

  @Test
  void aFolderThatIsMadeAnewIsNotTakenForTheOneThatWasRead() throws IOException {
    EpochFolder.readAll(folder);
    Folders.delete(root.resolve("c"));
    Epochs other = new LongChain(root.resolve("c")).grow(EPOCHS);
    EpochFolder.extend(folder, other);

    assertThat(EpochFolder.readAll(folder).since(0)).isEqualTo(other.since(0));
  }

  @Test
  void aClientSavesTheNewestEpochWithItsOwnAddressesAndNeverGoesBack() throws IOException {
    Path client = root.resolve("c/client");
    Path file = client.resolve(ClusterFile.NAME);
    Files.writeString(file, Files.readString(file).replace("127.0.0.1", "localhost"));
    Epochs earlier = chain.grow(0);
    Epochs later = chain.grow(3);

    EpochFolder.advance(client, later);
    EpochFolder.advance(client, earlier);

    Cluster saved = ClusterFile.read(client);
    assertThat(saved.digest()).isEqualTo(later.current().digest());
    assertThat(saved.origin()).isEqualTo(later.current().origin());
    assertThat(saved.members()).allMatch(member -> member.address().host().equals("localhost"));
  }
}
