package dev.tagma.internal.server.folder;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.crypto.StagingFolder;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.setup.ClusterCreator;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.server.setup.CounterStaging;
import dev.tagma.internal.server.setup.Keygen;
import dev.tagma.internal.server.setup.ReplicaPublicKeyFile;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.usig.UsigSettings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests how a change of epoch updates a replica's folder, with no replica running. */
class ReplicaFolderEpochChangeTest {
  private static final ReplicaId SELF = new ReplicaId(1);

  @TempDir
  Path root;

  private Path path;
  private EpochChain first;

  @BeforeEach
  void makeACluster() throws IOException {
    first = EpochChain.of(ClusterCreator.create(
        root.resolve("c"),
        ClusterPlan.local(
            ProtocolKind.MINBFT,
            1,
            "null",
            new UsigKeys(UsigBackend.NONSECURE, UsigForm.SIGNATURE),
            Durability.SYNC)));
    path = ReplicaFolder.in(root.resolve("c"), SELF);
  }

  /** Returns ways in which an operator's editor might reformat a YAML file. */
  static Stream<UnaryOperator<String>> editors() {
    return Stream.of(
        text -> text,
        text -> "\uFEFF" + text.replace("\n", "\r\n"),
        text -> text.replace("\n", "\n\n").replace("usig:", "USIG:").strip());
  }

  @ParameterizedTest
  @MethodSource("editors")
  void aNewCounterReplacesOnlyItsOwnSectionOfTheSettings(UnaryOperator<String> editor)
      throws IOException {
    Path settings = path.resolve(ReplicaFolder.FILE);
    Files.writeString(
        settings, editor.apply(Files.readString(settings) + "# Ours.\nlisten: \"0.0.0.0\"\n"));
    UsigKeys.enrol(UsigBackend.DAEMON, root.resolve("a $1 counter"));
    ReplicaPublicKeyFile keyFile = generateKeys(
        new Keygen.EnrolledCounter(root.resolve("a $1 counter"), Optional.empty()), editor);

    EpochFolder.extend(path, epochsNaming(keyFile));
    promote(ReplicaFolder.read(path));

    ReplicaFolder after = ReplicaFolder.read(path);
    assertThat(after.settings().usig())
        .isEqualTo(UsigSettings.of(UsigBackend.DAEMON, root.resolve("a $1 counter")));
    assertThat(after.settings().host()).contains("0.0.0.0");
    assertThat(settings).content().contains("# Ours.");
    assertThat(new KeyFolder(path).publicKeys()).isEqualTo(keyFile.keys().orElseThrow());
    assertThat(StagingFolder.of(path).entries()).isEmpty();
  }

  @Test
  void keysOfAnAttemptWhoseOutcomeWasUnknownSurviveALaterAttempt() throws IOException {
    ReplicaPublicKeyFile earlier = generateKeys(new Keygen.CurrentCounter(), text -> text);
    generateKeys(new Keygen.CurrentCounter(), text -> text);

    EpochFolder.extend(path, epochsNaming(earlier));
    promote(ReplicaFolder.read(path));

    assertThat(new KeyFolder(path).publicKeys()).isEqualTo(earlier.keys().orElseThrow());
    assertThat(StagingFolder.of(path).keys()).hasSize(1);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3})
  void aPromotionThatACrashCutShortIsFinishedAtTheNextStart(int moved) throws IOException {
    ReplicaPublicKeyFile keyFile = generateKeys(new Keygen.NonsecureCounter(), text -> text);
    EpochFolder.extend(path, epochsNaming(keyFile));
    KeyFolder staged = StagingFolder.of(path).keys().get(0);
    for (String file : List.of("tls.key", "tls.crt", "signing.key").subList(0, moved)) {
      staged.move(file, new KeyFolder(path));
    }

    ReplicaFolder folder = ReplicaFolder.read(path);
    assertThat(folder.isMember()).isTrue();
    promote(folder);

    assertThat(new KeyFolder(path).publicKeys()).isEqualTo(keyFile.keys().orElseThrow());
    assertThat(UsigKeys.readNonsecureKey(new KeyFolder(path), folder.cluster(), SELF)
            .size())
        .isPositive();
  }

  @Test
  void newKeysKeepTheLogIfTheStagedCounterIsTheOneInUse() throws IOException {
    Path attempt = StagingFolder.of(path).newAttempt();
    StagedFiles.addCounter(
        attempt,
        first.current().member(SELF).usig(),
        ReplicaFolder.read(path).settings().usig());
    byte[] manifest = Files.readAllBytes(path.resolve("data/log/manifest"));

    EpochFolder.extend(path, epochsNaming(generateKeys(new Keygen.CurrentCounter(), text -> text)));
    promote(ReplicaFolder.read(path));

    assertThat(path.resolve("data/log/manifest")).hasBinaryContent(manifest);
  }

  @Test
  void aKeyRenewalErasesStagedKeysAndKeepsACounterThatIsStagedAlone() throws IOException {
    generateKeys(new Keygen.NonsecureCounter(), text -> text);
    CounterStaging staging = new CounterStaging(path);
    UsigPin pin = staging.stageNonsecure(staging.reserve("nonsecure", 2), SELF);
    EpochFolder.extend(path, epochsNaming(generateKeys(new Keygen.CurrentCounter(), text -> text)));

    promote(ReplicaFolder.read(path));

    assertThat(StagingFolder.of(path).keys()).isEmpty();
    assertThat(StagingFolder.of(path).attempts())
        .map(StagedFiles::counterKey)
        .containsExactly(Optional.of(pin.key()));
    assertThat(staging.reserve("nonsecure", 3)).isEqualTo(2);
  }

  @Test
  void aCounterThatIsStagedAloneLetsAMemberWithLostKeysReclaimItsId() throws IOException {
    // Only a counter outside the replica can vouch for a replica without keys.
    ClusterCreator.create(
        root.resolve("d"),
        ClusterPlan.local(
            ProtocolKind.MINBFT,
            1,
            "null",
            new UsigKeys(UsigBackend.DAEMON, UsigForm.SIGNATURE),
            Durability.SYNC));
    path = ReplicaFolder.in(root.resolve("d"), SELF);
    CounterStaging staging = new CounterStaging(path);
    staging.stageNonsecure(staging.reserve("nonsecure", 2), SELF);
    Files.delete(path.resolve("keys/signing.key"));
    assertThat(ReplicaFolder.read(path).mayReclaimId()).isTrue();

    generateKeys(new Keygen.NonsecureCounter(), text -> text);
    assertThat(ReplicaFolder.read(path).mayReclaimId()).isFalse();
  }

  @Test
  void aStagedCounterThatTheEpochPinsIsNotReservedAgain() throws IOException {
    CounterStaging staging = new CounterStaging(path);
    UsigPin pin = staging.stageNonsecure(staging.reserve("nonsecure", 2), SELF);
    EpochFolder.extend(
        path,
        epochsNaming(
            new ReplicaPublicKeyFile(SELF, Optional.empty(), Optional.empty(), Optional.of(pin))));

    assertThat(staging.reserve("nonsecure", 3)).isEqualTo(3);
  }

  @Test
  void anAttemptThatAPowerCutHasTornIsIgnored() throws IOException {
    generateKeys(new Keygen.NonsecureCounter(), text -> text);
    Files.writeString(path.resolve("next/1/keys/signing.key"), "");
    Files.writeString(path.resolve("next/1/usig.yaml"), "");
    promote(ReplicaFolder.read(path));
    ReplicaPublicKeyFile keyFile = generateKeys(new Keygen.NonsecureCounter(), text -> text);

    EpochFolder.extend(path, epochsNaming(keyFile));
    promote(ReplicaFolder.read(path));

    assertThat(new KeyFolder(path).publicKeys()).isEqualTo(keyFile.keys().orElseThrow());
  }

  @Test
  void aClusterFileBehindItsEpochCertificatesIsUpdatedAndAnEditedOneIsRefused() throws IOException {
    Path file = path.resolve(ClusterFile.NAME);
    String old = Files.readString(file);
    EpochChain later = EpochFolder.extend(
        path, epochsNaming(generateKeys(new Keygen.CurrentCounter(), text -> text)));
    String current = Files.readString(file);

    Files.writeString(file, old);
    assertThat(EpochFolder.read(path).current()).isEqualTo(later.current());

    Files.writeString(file, current.replace("read-write", "admin"));
    assertThatThrownBy(() -> EpochFolder.read(path)).hasMessageContaining("is not epoch 1");
  }

  @Test
  void anEpochCertificateWithAnyByteChangedIsRefused() throws IOException {
    EpochFolder.extend(path, epochsNaming(generateKeys(new Keygen.CurrentCounter(), text -> text)));
    Path file = path.resolve("epochs/1");
    byte[] good = Files.readAllBytes(file);

    for (int at = 0; at < good.length; at += 7) {
      byte[] bad = good.clone();
      bad[at] ^= 1;
      Files.write(file, bad);
      assertThatThrownBy(() -> EpochFolder.read(path))
          .as("at %s", at)
          .isInstanceOf(ConfigException.class)
          .hasMessageContaining(file.toString());
    }
  }

  /**
   * Stages new keys for the replica, and returns its public-key file after passing the text through
   * an editor.
   */
  private ReplicaPublicKeyFile generateKeys(
      Keygen.CounterChoice counter, UnaryOperator<String> editor) throws IOException {
    return ReplicaPublicKeyFile.read(Files.writeString(
        root.resolve("public-keys.yaml"),
        editor.apply(Keygen.replica(path, SELF, Optional.empty(), counter))));
  }

  /**
   * Returns the first epoch and a second one, which names the keys and any counter in a public-key
   * file.
   */
  private EpochChain epochsNaming(ReplicaPublicKeyFile keyFile) {
    ClusterConfig old = first.current();
    ConfigBuilder builder = new ConfigBuilder(old);
    keyFile.keys().ifPresent(keys -> builder.setMember(SELF, old.member(SELF).address(), keys));
    keyFile.counter().ifPresent(pin -> builder.setUsigPin(SELF, pin));
    EpochCertificate.Closing closing = new EpochCertificate.Closing(
        builder.buildChange(), new CheckpointId(9, old.digest(), old.digest()));
    List<Signature> signatures = Stream.of(new ReplicaId(0), new ReplicaId(2))
        .map(id -> Signature.of(
            new KeyFolder(ReplicaFolder.in(root.resolve("c"), id)).keyring(old, id),
            id,
            SignatureDomain.HANDOVER,
            closing))
        .toList();
    return first.append(new EpochCertificate(closing, signatures), Ed25519Signatures.fastest());
  }

  private static void promote(ReplicaFolder folder) throws IOException {
    StagedFiles.promote(folder, folder.startsWithEmptyLog());
  }
}
