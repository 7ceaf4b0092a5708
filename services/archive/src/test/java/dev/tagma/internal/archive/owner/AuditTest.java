package dev.tagma.internal.archive.owner;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Name;
import dev.tagma.internal.archive.Proof;
import dev.tagma.internal.archive.Statement;
import dev.tagma.internal.archive.Times;
import dev.tagma.internal.archive.provider.Account;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.util.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class AuditTest extends ArchiveTestBase {
  @BeforeEach
  void takeASnapshot() throws IOException {
    Files.write(tree.resolve("file"), random(1, 9 << 20));
    archive.snapshot(tree, 10);
  }

  @Test
  void anHonestProviderAdmitsEveryLossAtOnceAndItsReceiptsProveIt() throws IOException {
    assertThat(archive.audit(100, false, 1).isSound()).isTrue();
    Files.delete(archive.shards(0).get(0));
    flipAByte(archive.shards(0).get(0));

    Audit.Report report = archive.audit(0, false, 1);
    assertThat(report.isSound()).isFalse();
    assertThat(report.providers())
        .map(found -> found.faults)
        .containsExactly(Map.of(Audit.Fault.LOST, 2L), Map.of(), Map.of());
    assertThat(report.providers().get(0).proofs)
        .hasSize(2)
        .allSatisfy(proof ->
            assertThat(proof.verdict().orElseThrow()).contains("promised to keep", "had lost it"));
  }

  @Test
  void aLiarIsConvictedByAProofThatNoChangeToAnyPartOfLeavesStanding() throws IOException {
    Files.delete(archive.shards(0).get(0));
    lie(0);
    assertThat(archive.audit(0, false, 1).isSound()).isTrue();

    Audit.Findings found = archive.audit(100, false, 1).providers().get(0);
    assertThat(found.faults).isEqualTo(Map.of(Audit.Fault.LIED, 1L));
    Proof proof = found.proofs.get(0);
    byte[] bytes = new Proof(
            proof.provider(), proof.subject(), proof.answer(), Optional.empty(), proof.object())
        .encode();
    assertThat(Decoder.decode(bytes, Proof::read).verdict().orElseThrow())
        .contains("gave a false hash");
    for (int at = 0; at < 300; at++) {
      byte[] changed = bytes.clone();
      changed[at] ^= 1;
      try {
        assertThat(Decoder.decode(changed, Proof::read).verdict()).isEmpty();
      } catch (MalformedException e) {
        assertThat(at).isLessThan(260);
      }
    }
  }

  @Test
  void anOwnerCannotFrameAnHonestProvider() throws IOException {
    Account provider = archive.accounts.get(0);
    byte[] bytes = random(2, 100);
    Name name = new Name(Name.Kind.SHARD, Digest.of(bytes));
    Statement beforeItCame = provider.challenge(name, name.hash()).orElseThrow();
    Optional<Statement> receipt = provider.write(name, bytes, archive.panel().now() + Times.DAY);
    Statement whileItWasThere = provider.challenge(name, name.hash()).orElseThrow();
    archive.passDays(3);
    Statement afterItExpired = provider.challenge(name, name.hash()).orElseThrow();
    assertThat(afterItExpired.admitsLoss()).isTrue();

    for (Statement answer : List.of(beforeItCame, whileItWasThere, afterItExpired)) {
      for (byte[] object : List.of(bytes, random(3, 100))) {
        assertThat(new Proof(
                    archive.members.get(0).signingKey().orElseThrow(),
                    new Statement.Subject(archive.key.owner(), name),
                    answer,
                    receipt,
                    Bytes.of(object))
                .verdict())
            .isEmpty();
      }
    }
  }

  /** The dissertation's section 5.4.5: the chance that a sample holds one of the lost objects. */
  @Test
  @Tag("long")
  void aProviderThatLostOnePercentAndLiesIsCaughtAtThePredictedRate() throws IOException {
    int objects = 200;
    int sample = 40;
    int audits = Integer.getInteger("tagma.seeds", 100);
    archive = new TestArchive(Files.createDirectory(folder.resolve("many")), 2, 1);
    Panel panel = archive.panel();
    long expiry = panel.now() + 10 * Times.DAY;
    Manifest manifest = new Manifest(panel, expiry);
    // The manifest and the record are the other two.
    for (int i = 2; i < objects; i++) {
      manifest.add(
          panel.store(KeyFolder.random(Pack.ID_BYTES), Name.Kind.SHARD, random(i, 64), expiry));
    }
    archive
        .snapshots(panel)
        .add(
            new SnapshotRecord("packs", panel.now(), expiry, 0, 0, Bytes.EMPTY, manifest.finish()));
    for (Path lost : archive.shards(0).subList(100, 102)) {
      Files.delete(lost);
    }
    lie(0);
    Panel.Member honest = archive.members.get(1);
    archive.members.set(1, new Panel.Member(honest.label(), honest.provider(), Optional.empty()));

    int caught = 0;
    for (int seed = 0; seed < audits; seed++) {
      Audit.Findings found =
          archive.audit(100.0 * sample / objects, false, seed).providers().get(0);
      assertThat(List.of(found.objects, found.sampled))
          .containsExactly((long) objects, (long) sample);
      assertThat(found.proofs).hasSize((int) found.faulty());
      caught += found.faulty() > 0 ? 1 : 0;
    }
    double predicted =
        1 - (objects - sample) / (double) objects * (objects - sample - 1) / (objects - 1);
    System.out.printf("Caught in %s of %s audits; predicted %.3f%n", caught, audits, predicted);
    // The packs' ids are random, so this allows five standard deviations.
    assertThat(caught / (double) audits)
        .isCloseTo(predicted, within(5 * Math.sqrt(predicted * (1 - predicted) / audits)));

    assertThat(archive.audit(100, true, 0).providers().get(0).mended).isEqualTo(2);
    assertThat(archive.audit(100, false, 0).isSound()).isTrue();
  }

  @Test
  void latestIsNeverAnOlderSnapshotThanOneOfALaterFormat() throws IOException {
    Snapshots.Snapshot known = archive.list().get(0);
    byte[] record = archive.accounts.get(0).read(known.stored().name(0)).orElseThrow();
    record[0] = 2;
    archive
        .accounts
        .get(0)
        .write(
            new Name(Name.Kind.SNAPSHOT, Digest.of(record)),
            record,
            known.record().expiry());
    assertThatThrownBy(() -> archive.restore("latest")).hasMessageContaining("by a later release");
    assertThat(archive.restore(known.id())).isNotEmptyDirectory();
  }

  @Test
  void repairFillsANewProviderWhichThenStandsInForAnother() throws IOException {
    archive.replace(1);
    Audit.Report repair = archive.audit(100, true, 1);
    assertThat(repair.providers().get(1).mended).isEqualTo(repair.providers().get(0).objects);
    assertThat(repair.isSound()).isTrue();
    // It never promised anything.
    assertThat(repair.providers().get(1).proofs).isEmpty();
    archive.stop(0);
    archive.passDays(9);
    assertThat(describe(archive.restore("latest"))).isEqualTo(describe(tree));
  }

  @Test
  void aProviderThatGivesReceiptsAndKeepsNothingIsNotCalledMended() throws IOException {
    Files.delete(archive.shards(0).get(0));
    archive.override(
        0,
        "write",
        arguments ->
            Optional.of(sign(0, (Name) arguments[0], (long) arguments[2], Optional.empty())));
    assertThat(archive.audit(100, true, 1).isSound()).isFalse();
  }

  @Test
  void aProviderThatKeepsNothingIsSentNoMoreThanWasUnderWay() throws IOException {
    for (int i = 0; i < 3; i++) {
      archive.snapshot(tree, 10);
    }
    archive.replace(0);
    AtomicInteger writes = new AtomicInteger();
    archive.override(0, "write", arguments -> {
      writes.incrementAndGet();
      return archive.accounts.get(0).write((Name) arguments[0], (byte[]) arguments[1], (long)
          arguments[2]);
    });
    archive.override(0, "read", arguments -> Optional.empty());
    assertThat(archive.audit(100, true, 1).providers().get(0).objects)
        .isGreaterThan(2 * Tasks.LARGE);
    assertThat(writes.get()).isBetween(1, Tasks.LARGE);
  }

  @Test
  void aProviderThatIsDownOrAnswersAnOldChallengeFailsTheAudit() throws IOException {
    archive.stop(0);
    archive.override(
        1,
        "challenge",
        arguments ->
            archive.accounts.get(1).challenge((Name) arguments[0], Digest.of(Bytes.EMPTY)));
    assertThat(archive.audit(0, false, 1).providers())
        .map(found -> found.faults.keySet())
        .containsExactly(Set.of(Audit.Fault.UNANSWERED), Set.of(Audit.Fault.UNANSWERED), Set.of());
  }

  @Test
  void aProviderThatMissedAnExtensionIsFoundAndExtended() throws IOException {
    archive.stop(2);
    archive.snapshot(tree, 100);
    archive.heal(2);
    assertThat(archive.audit(0, false, 1).providers().get(2).faults)
        .containsOnlyKeys(Audit.Fault.LOST, Audit.Fault.EXPIRES_EARLY);
    assertThat(archive.audit(0, true, 1).isSound()).isTrue();
    archive.passDays(50);
    assertThat(archive.audit(100, false, 1).isSound()).isTrue();
  }

  @Test
  void aSnapshotThatEveryProviderHasLostIsMissedByTheFolderThatMadeIt() throws IOException {
    Snapshots remembered = archive.snapshots(archive.panel());
    remembered.list();
    for (int index = 0; index < 3; index++) {
      Folders.delete(archive.data(index));
    }
    try (Scratch scratch = archive.scratch()) {
      Audit.Report report = new Audit(archive.panel(), scratch, new SplittableRandom(1), true)
          .run(remembered.list(), 1, done -> {});
      assertThat(report.unreadable()).hasSize(1);
      assertThat(report.unrecoverable()).isEqualTo(2);
    }
  }

  @Test
  void aForgedSnapshotThatListsTheTruePacksSpoilsNeitherTheirProofsNorTheirRepair()
      throws IOException {
    Panel panel = archive.panel();
    SnapshotRecord real = archive.list().get(0).record();
    Manifest manifest = new Manifest(panel, real.expiry());
    Manifest.forEach(
        panel, real.manifest(), kept -> manifest.add(new Pack.Kept(kept.pack(), Map.of())));
    SnapshotRecord forged =
        new SnapshotRecord("", 0, 250_000_000_000L, 0, 0, real.root(), manifest.finish());
    Files.delete(archive.shards(0).get(0));
    Snapshots.Snapshot own = archive.list().get(0);
    try (Scratch scratch = archive.scratch()) {
      Audit.Report report = new Audit(panel, scratch, new SplittableRandom(1), true)
          .run(List.of(own, new Snapshots.Snapshot(forged, 0, own.stored())), 0, done -> {});
      assertThat(report.providers().get(0).proofs).hasSize(1);
      assertThat(report.isSound()).isTrue();
    }
  }

  @Test
  void junkThatIsSlowToFetchEndsAListingAndHidesNoSnapshotWhoseIdIsKnown() throws IOException {
    String id = archive.list().get(0).id();
    archive.stop(1);
    archive.stop(2);
    archive.override(
        0,
        "snapshots",
        arguments -> Stream.concat(
                IntStream.range(0, 9_000).mapToObj(i -> Digest.of(random(i, 8))),
                archive.accounts.get(0).snapshots().stream())
            .toList());
    archive.override(0, "read", arguments -> {
      IntStream.range(0, 15_000).forEach(millisecond -> archive.wallMillis());
      return archive.accounts.get(0).read((Name) arguments[0]);
    });
    Snapshots snapshots = archive.snapshots(archive.panel());
    assertThat(snapshots.list()).isEmpty();
    assertThat(snapshots.wereListsComplete()).isFalse();
    assertThat(snapshots.find(id).id()).isEqualTo(id);
  }

  @Test
  void aProviderThatCannotReadAFileJustNowSignsNoLoss() throws IOException {
    Path shard = archive.shards(0).get(0);
    Files.delete(shard);
    Files.createDirectory(shard);
    assertThat(archive.audit(0, false, 1).providers().get(0).faults)
        .containsOnlyKeys(Audit.Fault.UNANSWERED);
  }

  /** Has a provider claim what it has lost. */
  private void lie(int index) {
    archive.override(index, "challenge", arguments -> {
      Name name = (Name) arguments[0];
      Digest challenge = (Digest) arguments[1];
      return archive
          .accounts
          .get(index)
          .challenge(name, challenge)
          .map(truth -> truth.admitsLoss()
              ? sign(
                  index,
                  name,
                  Integer.MAX_VALUE,
                  Optional.of(new Statement.Response(challenge, name.hash())))
              : truth);
    });
  }

  private Statement sign(int index, Name name, long expiry, Optional<Statement.Response> response) {
    return Statement.sign(
        Ed25519Signatures.fastest().signer(TestArchive.secret(index)),
        new Statement.Subject(archive.key.owner(), name),
        archive.wallMillis(),
        expiry,
        response);
  }
}
