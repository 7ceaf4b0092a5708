package dev.tagma.internal.backup;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.FatalException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests the check of a backup file against a {@code cluster.yaml} that the user has. */
class TrustedClusterTest {
  @TempDir
  Path folder;

  private SampleBackups ours;
  private SampleBackups theirs;
  /** Our cluster's {@code cluster.yaml} of epoch 0, under another name. */
  private Path founding;

  private int files;

  @BeforeEach
  void makeTwoClusters() throws IOException {
    ours = new SampleBackups(folder.resolve("c"));
    theirs = new SampleBackups(folder.resolve("d"));
    founding = Files.copy(folder.resolve("c/cluster.yaml"), folder.resolve("founding.txt"));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 12})
  void aBackupOfAnyEpochIsVerifiedFromTheFoundingFile(int epoch) throws IOException {
    ClusterConfig cluster = ours.grow(epoch).current();

    assertThat(check(genuine(ours), founding).cluster()).isEqualTo(cluster);
  }

  @Test
  void anEarlierEpochIsVerifiedFromAFoldersChainButNotFromItsFileAlone() throws IOException {
    ours.grow(2);
    BackupSource backup = genuine(ours);
    Path member = Files.createDirectory(folder.resolve("member"));
    EpochFolder.write(member, ours.grow(3));

    assertThat(check(backup, member).cluster().epoch()).isEqualTo(2);
    assertRefused(backup, member.resolve("cluster.yaml"), "no keys from before epoch 5");
    ours.grow(1);
    assertThat(check(genuine(ours), member.resolve("cluster.yaml")).cluster().epoch())
        .isEqualTo(6);
  }

  @Test
  void aBackupWithoutEpochCertificatesNeedsAFolderThatHasItsEpoch() throws IOException {
    EpochChain epochs = ours.grow(2);
    BackupSource backup = write(ours, epochs.current(), List.of(), 0, 2);
    Path member = Files.createDirectory(folder.resolve("member"));
    EpochFolder.write(member, epochs);

    assertRefused(backup, founding, "lacks the epoch certificates");
    assertThat(check(backup, member).cluster().epoch()).isEqualTo(2);
  }

  @Test
  void anotherClustersBackupIsRefused() throws IOException {
    assertRefused(genuine(theirs), founding, "is not a backup of the cluster in");
    theirs.grow(1);
    assertRefused(genuine(theirs), founding, "is not a backup of the cluster in");
  }

  @Test
  void anOfflineBackupIsRefused() throws IOException {
    assertRefused(write(ours, ours.grow(0).current(), List.of()), founding, "offline backup");
  }

  @Test
  void aBackupWithOurIdAndTheForgersKeysIsRefused() throws IOException {
    BackupSource forged = write(theirs, theirsWithOurId(), List.of(), 0, 2);

    assertThat(SampleBackups.load(forged)).isEqualTo(Bytes.EMPTY);
    assertRefused(forged, founding, "is forged");
  }

  @Test
  void anEpochCertificateThatOurReplicasHaveNotSignedIsRefused() throws IOException {
    ClusterConfig first = theirsWithOurId();
    EpochCertificate.Closing closing =
        theirs.grow(1).certificatesSince(0).get(0).closing();
    EpochCertificate certificate = new EpochCertificate(
        closing,
        List.of(
            theirs.sign(0, first, SignatureDomain.HANDOVER, closing),
            theirs.sign(2, first, SignatureDomain.HANDOVER, closing)));
    EpochChain forgedEpochs = EpochChain.of(first).append(certificate, Ed25519Signatures.fastest());
    BackupSource forged = write(theirs, forgedEpochs.current(), List.of(certificate), 0, 2);

    assertThat(SampleBackups.load(forged)).isEqualTo(Bytes.EMPTY);
    assertRefused(forged, founding, "f+1 replicas of epoch 0 have not signed its end");
    assertRefused(
        write(theirs, forgedEpochs.current(), ours.grow(1).certificatesSince(0), 0, 2),
        founding,
        "its configuration is not that of epoch 1");
  }

  @Test
  void theAddressesComeFromTheUsersFile() throws IOException {
    Path moved = Files.writeString(
        folder.resolve("moved.yaml"),
        Files.readString(founding).replace("127.0.0.1", "example.org"));

    assertThat(check(genuine(ours), moved).cluster().members())
        .allMatch(member -> member.address().host().equals("example.org"));
  }

  private ClusterConfig theirsWithOurId() throws IOException {
    return ClusterFile.readFile(Files.writeString(
        folder.resolve("forged.yaml"),
        Files.readString(folder.resolve("d/cluster.yaml"))
            .replace(
                TrustedCluster.idOf(theirs.grow(0).first()),
                TrustedCluster.idOf(ours.grow(0).first()))));
  }

  private BackupSource genuine(SampleBackups cluster) throws IOException {
    return cluster.write(folder.resolve("b" + files++), Bytes.EMPTY, AgeRecipients.NONE);
  }

  private BackupSource write(
      SampleBackups keys, ClusterConfig claimed, List<EpochCertificate> epochs, int... signers)
      throws IOException {
    return keys.write(
        folder.resolve("b" + files++), claimed, epochs, Bytes.EMPTY, AgeRecipients.NONE, signers);
  }

  private static BackupFile.Header check(BackupSource backup, Path cluster) throws IOException {
    return TrustedCluster.read(cluster).certifiedHeader(backup);
  }

  private static void assertRefused(BackupSource backup, Path cluster, String reason) {
    assertThatThrownBy(() -> check(backup, cluster))
        .isInstanceOf(FatalException.class)
        .hasMessageContaining(reason);
  }
}
