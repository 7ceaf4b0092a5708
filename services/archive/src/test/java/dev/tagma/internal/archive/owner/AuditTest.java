package dev.tagma.internal.archive.owner;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.ProofOfMisbehaviour;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.ProviderStatement;
import dev.tagma.internal.archive.provider.OwnerAccount;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.folder.Folders;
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

/** Tests audits, proofs of misbehaviour, repairs, and listings with junk in them. */
@Tag("long")
class AuditTest extends ArchiveTestBase {
  @BeforeEach
  void takeASnapshot() throws IOException {
    Files.write(tree.resolve("file"), randomBytes(1, 9 << 20));
    archive.snapshot(tree, 10);
  }

  @Test
  void anHonestProviderAdmitsEveryLossAtOnceAndItsReceiptsProveIt() throws IOException {
    assertThat(archive.audit(100, false, 1).isSound()).isTrue();
    Files.delete(archive.shards(0).get(0));
    corruptLastByte(archive.shards(0).get(0));

    Audit.Report report = archive.audit(0, false, 1);
    assertThat(report.isSound()).isFalse();
    assertThat(report.providers())
        .map(found -> found.faults)
        .containsExactly(Map.of(Audit.Fault.LOST, 2L), Map.of(), Map.of());
    assertThat(report.providers().get(0).proofs)
        .hasSize(2)
        .allSatisfy(proof -> assertThat(proof.provenMisbehaviour().orElseThrow())
            .contains("promised to keep", "had lost it"));
  }

  @Test
  void aFalseAnswerYieldsAProofThatFailsIfItIsAltered() throws IOException {
    Files.delete(archive.shards(0).get(0));
    hideLosses(0);
    assertThat(archive.audit(0, false, 1).isSound()).isTrue();

    Audit.ProviderFindings found = archive.audit(100, false, 1).providers().get(0);
    assertThat(found.faults).isEqualTo(Map.of(Audit.Fault.FALSE_ANSWER, 1L));
    ProofOfMisbehaviour proof = found.proofs.get(0);
    byte[] bytes = new ProofOfMisbehaviour(
            proof.providerKey(), proof.subject(), proof.answer(), Optional.empty(), proof.object())
        .encode();
    assertThat(Decoder.decode(bytes, ProofOfMisbehaviour::read)
            .provenMisbehaviour()
            .orElseThrow())
        .contains("gave a false hash");
    for (int at = 0; at < 300; at++) {
      byte[] changed = bytes.clone();
      changed[at] ^= 1;
      try {
        assertThat(Decoder.decode(changed, ProofOfMisbehaviour::read).provenMisbehaviour())
            .isEmpty();
      } catch (MalformedException e) {
        assertThat(at).isLessThan(260);
      }
    }
  }

  @Test
  void anOwnerCannotFrameAnHonestProvider() throws IOException {
    OwnerAccount provider = archive.accounts.get(0);
    byte[] bytes = randomBytes(2, 100);
    ObjectName name = new ObjectName(ObjectName.Kind.SHARD, Digest.of(bytes));
    ProviderStatement beforeTheWrite = provider.challenge(name, name.hash()).orElseThrow();
    Optional<ProviderStatement> receipt =
        provider.write(name, bytes, archive.newProviderSet().now() + ArchiveTime.DAY);
    ProviderStatement whileItWasThere = provider.challenge(name, name.hash()).orElseThrow();
    archive.passDays(3);
    ProviderStatement afterItExpired = provider.challenge(name, name.hash()).orElseThrow();
    assertThat(afterItExpired.admitsLoss()).isTrue();

    for (ProviderStatement answer : List.of(beforeTheWrite, whileItWasThere, afterItExpired)) {
      for (byte[] object : List.of(bytes, randomBytes(3, 100))) {
        assertThat(new ProofOfMisbehaviour(
                    archive.members.get(0).signingKey().orElseThrow(),
                    new ProviderStatement.Subject(archive.key.ownerId(), name),
                    answer,
                    receipt,
                    Bytes.of(object))
                .provenMisbehaviour())
            .isEmpty();
      }
    }
  }

  /**
   * Compares the rate of detection with the chance that a sample holds at least one lost object,
   * from SafeStore (Kotla, 2008), section 5.4.5. With 2 of 200 objects lost and a sample of 40,
   * that is {@code 1 - (160/200) * (159/199)}, or 0.36.
   */
  @Test
  void aProviderThatHidesALossOfOnePercentIsCaughtAtThePredictedRate() throws IOException {
    int objects = 200;
    int sample = 40;
    int audits = Integer.getInteger("tagma.seeds", 100);
    archive = new TestArchive(Files.createDirectory(folder.resolve("many")), 2, 1);
    ProviderSet providers = archive.newProviderSet();
    long expiry = providers.now() + 10 * ArchiveTime.DAY;
    SnapshotManifest manifest = new SnapshotManifest(providers, expiry);
    // The manifest and the snapshot record are the other two objects.
    for (int i = 2; i < objects; i++) {
      manifest.add(providers.store(
          KeyFolder.random(Pack.ID_BYTES), ObjectName.Kind.SHARD, randomBytes(i, 64), expiry));
    }
    archive
        .newCatalog(providers)
        .add(new SnapshotRecord(
            "packs", providers.now(), expiry, 0, 0, Bytes.EMPTY, manifest.finish()));
    for (Path lost : archive.shards(0).subList(100, 102)) {
      Files.delete(lost);
    }
    hideLosses(0);
    ProviderSet.Member honest = archive.members.get(1);
    archive.members.set(
        1, new ProviderSet.Member(honest.label(), honest.provider(), Optional.empty()));

    int caught = 0;
    for (int seed = 0; seed < audits; seed++) {
      Audit.ProviderFindings found =
          archive.audit(100.0 * sample / objects, false, seed).providers().get(0);
      assertThat(List.of(found.objects, found.sampled))
          .containsExactly((long) objects, (long) sample);
      assertThat(found.proofs).hasSize((int) found.faultCount());
      caught += found.faultCount() > 0 ? 1 : 0;
    }
    double predicted =
        1 - (objects - sample) / (double) objects * (objects - sample - 1) / (objects - 1);
    System.out.printf("Caught in %s of %s audits; predicted %.3f%n", caught, audits, predicted);
    // The packs' ids are random, so the samples differ between runs. Allow five standard
    // deviations.
    assertThat(caught / (double) audits)
        .isCloseTo(predicted, within(5 * Math.sqrt(predicted * (1 - predicted) / audits)));

    assertThat(archive.audit(100, true, 0).providers().get(0).repaired).isEqualTo(2);
    assertThat(archive.audit(100, false, 0).isSound()).isTrue();
  }

  @Test
  void repairFillsANewProviderSoThatAnotherMayFail() throws IOException {
    archive.replaceWithEmpty(1);
    Audit.Report repair = archive.audit(100, true, 1);
    assertThat(repair.providers().get(1).repaired).isEqualTo(repair.providers().get(0).objects);
    assertThat(repair.isSound()).isTrue();
    // The new provider has signed no receipt, so its lack of the objects proves nothing.
    assertThat(repair.providers().get(1).proofs).isEmpty();
    archive.stop(0);
    archive.passDays(9);
    assertThat(describeTree(archive.restore("latest"))).isEqualTo(describeTree(tree));
  }

  @Test
  void aProviderThatSignsReceiptsButStoresNothingDoesNotCountAsRepaired() throws IOException {
    Files.delete(archive.shards(0).get(0));
    archive.override(
        0,
        "write",
        arguments ->
            Optional.of(sign(0, (ObjectName) arguments[0], (long) arguments[2], Optional.empty())));
    assertThat(archive.audit(100, true, 1).isSound()).isFalse();
  }

  @Test
  void repairStopsSendingToAProviderThatFailsAReadBack() throws IOException {
    for (int i = 0; i < 3; i++) {
      archive.snapshot(tree, 10);
    }
    archive.replaceWithEmpty(0);
    AtomicInteger writes = new AtomicInteger();
    archive.override(0, "write", arguments -> {
      writes.incrementAndGet();
      return archive.accounts.get(0).write((ObjectName) arguments[0], (byte[]) arguments[1], (long)
          arguments[2]);
    });
    archive.override(0, "read", arguments -> Optional.empty());
    assertThat(archive.audit(100, true, 1).providers().get(0).objects)
        .isGreaterThan(2 * BoundedTaskRunner.LARGE_TASK_LIMIT);
    assertThat(writes.get()).isBetween(1, BoundedTaskRunner.LARGE_TASK_LIMIT);
  }

  @Test
  void aProviderThatIsDownOrAnswersAnOldChallengeFailsTheAudit() throws IOException {
    archive.stop(0);
    archive.override(
        1,
        "challenge",
        arguments ->
            archive.accounts.get(1).challenge((ObjectName) arguments[0], Digest.of(Bytes.EMPTY)));
    assertThat(archive.audit(0, false, 1).providers())
        .map(found -> found.faults.keySet())
        .containsExactly(Set.of(Audit.Fault.UNANSWERED), Set.of(Audit.Fault.UNANSWERED), Set.of());
  }

  @Test
  void aProviderThatMissedAnExtensionIsFoundAndExtended() throws IOException {
    archive.stop(2);
    archive.snapshot(tree, 100);
    archive.removeOverrides(2);
    assertThat(archive.audit(0, false, 1).providers().get(2).faults)
        .containsOnlyKeys(Audit.Fault.LOST, Audit.Fault.EXPIRES_EARLY);
    assertThat(archive.audit(0, true, 1).isSound()).isTrue();
    archive.passDays(50);
    assertThat(archive.audit(100, false, 1).isSound()).isTrue();
  }

  @Test
  void aSnapshotThatEveryProviderHasLostIsReportedFromItsCachedRecord() throws IOException {
    SnapshotCatalog catalog = archive.newCatalog(archive.newProviderSet());
    catalog.list();
    for (int index = 0; index < 3; index++) {
      Folders.delete(archive.dataFolder(index));
    }
    try (ScratchSpace scratch = archive.newScratch()) {
      Audit.Report report = new Audit(
              archive.newProviderSet(), scratch, new SplittableRandom(1), true)
          .run(catalog.list(), 1, done -> {});
      assertThat(report.unreadable()).hasSize(1);
      assertThat(report.unrestorable()).isEqualTo(2);
    }
  }

  @Test
  void aForgedSnapshotThatListsTheTruePacksSpoilsNeitherTheirProofsNorTheirRepair()
      throws IOException {
    ProviderSet providers = archive.newProviderSet();
    SnapshotRecord real = archive.list().get(0).record();
    SnapshotManifest manifest = new SnapshotManifest(providers, real.expiry());
    SnapshotManifest.forEach(
        providers,
        real.manifest(),
        stored -> manifest.add(new Pack.WithReceipts(stored.pack(), Map.of())));
    SnapshotRecord forged =
        new SnapshotRecord("", 0, 250_000_000_000L, 0, 0, real.root(), manifest.finish());
    Files.delete(archive.shards(0).get(0));
    SnapshotCatalog.Snapshot own = archive.list().get(0);
    try (ScratchSpace scratch = archive.newScratch()) {
      Audit.Report report = new Audit(providers, scratch, new SplittableRandom(1), true)
          .run(
              List.of(own, new SnapshotCatalog.Snapshot(forged, 0, own.recordPack())),
              0,
              done -> {});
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
        arguments -> Provider.Listing.of(Stream.concat(
                IntStream.range(0, 9_000).mapToObj(i -> Digest.of(randomBytes(i, 8))),
                archive.accounts.get(0).snapshots().hashes().stream())
            .toList()));
    archive.override(0, "read", arguments -> {
      // Each reading of the test's clock advances it by 1 ms, so this read takes 15 s.
      IntStream.range(0, 15_000).forEach(millisecond -> archive.wallMillis());
      return archive.accounts.get(0).read((ObjectName) arguments[0]);
    });
    SnapshotCatalog catalog = archive.newCatalog(archive.newProviderSet());
    assertThat(catalog.list()).isEmpty();
    assertThat(catalog.wereListsComplete()).isFalse();
    assertThat(catalog.find(id).id()).isEqualTo(id);
  }

  @Test
  void aListThatIsCutOffIsReportedAndItsSnapshotsAreStillFound() throws IOException {
    String id = archive.list().get(0).id();
    for (int index = 0; index < archive.accounts.size(); index++) {
      Provider.Listing cutOff =
          new Provider.Listing(archive.accounts.get(index).snapshots().hashes(), false);
      archive.override(index, "snapshots", arguments -> cutOff);
    }
    SnapshotCatalog catalog = archive.newCatalog(archive.newProviderSet());
    assertThat(catalog.find(id).id()).isEqualTo(id);
    assertThat(catalog.wereListsComplete()).isFalse();
    assertThat(archive.warnings).anyMatch(warning -> warning.contains("too many entries to list"));
  }

  @Test
  void aProviderWithAReadErrorDoesNotAdmitALoss() throws IOException {
    Path shard = archive.shards(0).get(0);
    Files.delete(shard);
    Files.createDirectory(shard);
    assertThat(archive.audit(0, false, 1).providers().get(0).faults)
        .containsOnlyKeys(Audit.Fault.UNANSWERED);
  }

  /**
   * Makes a provider answer a challenge for a lost object with a false hash, instead of admitting
   * the loss.
   */
  private void hideLosses(int index) {
    archive.override(index, "challenge", arguments -> {
      ObjectName name = (ObjectName) arguments[0];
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
                  Optional.of(new ProviderStatement.ChallengeResponse(challenge, name.hash())))
              : truth);
    });
  }

  private ProviderStatement sign(
      int index,
      ObjectName name,
      long expiry,
      Optional<ProviderStatement.ChallengeResponse> response) {
    return ProviderStatement.sign(
        Ed25519Signatures.fastest().signer(TestArchive.signingSecret(index)),
        new ProviderStatement.Subject(archive.key.ownerId(), name),
        archive.wallMillis(),
        expiry,
        response);
  }
}
