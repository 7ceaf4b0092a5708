package dev.tagma.internal.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.NextFolder;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.epoch.Draft;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.epoch.Handover;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.usig.UsigSettings;
import dev.tagma.internal.yaml.ConfigException;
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

/** What a change of epoch does to a replica's folder, with no replica running. */
class FolderChangeTest {
  private static final ReplicaId SELF = new ReplicaId(1);

  @TempDir
  Path root;

  private Path path;
  private Epochs first;

  @BeforeEach
  void makeACluster() throws IOException {
    first = Epochs.of(ClusterCreator.create(
        root.resolve("c"),
        ClusterPlan.local(
            ProtocolKind.MINBFT,
            1,
            "null",
            new UsigKeys(UsigBackend.NONSECURE, UsigForm.SIGNATURE),
            Durability.SYNC)));
    path = ReplicaFolder.in(root.resolve("c"), SELF);
  }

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
    ReplicaCard card =
        card(new Keygen.Enrolled(root.resolve("a $1 counter"), Optional.empty()), editor);

    EpochFolder.extend(path, seating(card));
    NextFiles.promote(ReplicaFolder.read(path));

    ReplicaFolder after = ReplicaFolder.read(path);
    assertThat(after.settings().usig())
        .isEqualTo(UsigSettings.of(UsigBackend.DAEMON, root.resolve("a $1 counter")));
    assertThat(after.settings().host()).contains("0.0.0.0");
    assertThat(settings).content().contains("# Ours.");
    assertThat(new KeyFolder(path).publicKeys()).isEqualTo(card.keys());
    assertThat(NextFolder.of(path).entries()).isEmpty();
  }

  @Test
  void keysOfAnAttemptWhoseOutcomeWasUnknownSurviveALaterAttempt() throws IOException {
    ReplicaCard earlier = card(new Keygen.Same(), text -> text);
    card(new Keygen.Same(), text -> text);

    EpochFolder.extend(path, seating(earlier));
    NextFiles.promote(ReplicaFolder.read(path));

    assertThat(new KeyFolder(path).publicKeys()).isEqualTo(earlier.keys());
    assertThat(NextFolder.of(path).keys()).hasSize(1);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3})
  void aPromotionThatACrashCutShortIsFinishedAtTheNextStart(int moved) throws IOException {
    ReplicaCard card = card(new Keygen.Nonsecure(), text -> text);
    EpochFolder.extend(path, seating(card));
    KeyFolder waiting = NextFolder.of(path).keys().get(0);
    for (String file : List.of("tls.key", "tls.crt", "signing.key").subList(0, moved)) {
      waiting.move(file, new KeyFolder(path));
    }

    ReplicaFolder folder = ReplicaFolder.read(path);
    assertThat(folder.isMember()).isTrue();
    NextFiles.promote(folder);

    assertThat(new KeyFolder(path).publicKeys()).isEqualTo(card.keys());
    assertThat(UsigKeys.read(new KeyFolder(path), folder.cluster(), SELF).size())
        .isPositive();
  }

  @Test
  void newKeysKeepTheLogOfACounterThatStaysThoughNextNamesItAsNew() throws IOException {
    Path attempt = NextFolder.of(path).newAttempt();
    NextFiles.addCounter(
        attempt,
        first.current().member(SELF).usig(),
        ReplicaFolder.read(path).settings().usig());
    byte[] manifest = Files.readAllBytes(path.resolve("data/log/manifest"));

    EpochFolder.extend(path, seating(card(new Keygen.Same(), text -> text)));
    NextFiles.promote(ReplicaFolder.read(path));

    assertThat(path.resolve("data/log/manifest")).hasBinaryContent(manifest);
  }

  @Test
  void anAttemptThatAPowerCutHasTornIsPassedOver() throws IOException {
    card(new Keygen.Nonsecure(), text -> text);
    Files.writeString(path.resolve("next/1/keys/signing.key"), "");
    Files.writeString(path.resolve("next/1/usig.yaml"), "");
    NextFiles.promote(ReplicaFolder.read(path));
    ReplicaCard card = card(new Keygen.Nonsecure(), text -> text);

    EpochFolder.extend(path, seating(card));
    NextFiles.promote(ReplicaFolder.read(path));

    assertThat(new KeyFolder(path).publicKeys()).isEqualTo(card.keys());
  }

  @Test
  void aConfigurationThatLagsBehindItsProofsIsBroughtUpAndAnEditedOneIsRefused()
      throws IOException {
    Path file = path.resolve(ClusterFile.NAME);
    String old = Files.readString(file);
    Epochs later = EpochFolder.extend(path, seating(card(new Keygen.Same(), text -> text)));
    String current = Files.readString(file);

    Files.writeString(file, old);
    assertThat(EpochFolder.read(path).current()).isEqualTo(later.current());

    Files.writeString(file, current.replace("read-write", "admin"));
    assertThatThrownBy(() -> EpochFolder.read(path)).hasMessageContaining("is not epoch 1");
  }

  @Test
  void aHandoverWithAnyByteChangedIsRefused() throws IOException {
    EpochFolder.extend(path, seating(card(new Keygen.Same(), text -> text)));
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

  private ReplicaCard card(Keygen.Counter counter, UnaryOperator<String> editor)
      throws IOException {
    return ReplicaCard.read(Files.writeString(
        root.resolve("card"), editor.apply(Keygen.replica(path, SELF, Optional.empty(), counter))));
  }

  private Epochs seating(ReplicaCard card) {
    Cluster old = first.current();
    Draft draft = new Draft(old);
    draft.seat(SELF, old.member(SELF).address(), card.keys());
    card.counter().ifPresent(pin -> draft.pin(SELF, pin));
    Handover.Closing closing =
        new Handover.Closing(draft.change(), new Snapshot(9, old.digest(), old.digest()));
    List<Signature> signatures = Stream.of(new ReplicaId(0), new ReplicaId(2))
        .map(id -> Signature.of(
            new KeyFolder(ReplicaFolder.in(root.resolve("c"), id)).keyring(old, id),
            id,
            Purpose.HANDOVER,
            closing))
        .toList();
    return first.then(new Handover(closing, signatures), Ed25519Signatures.fastest());
  }
}
