package dev.tagma.internal.archive.remote;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.archive.owner.ArchiveTestBase;
import dev.tagma.internal.archive.owner.Audit;
import dev.tagma.internal.archive.owner.ProviderSet;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests an archive whose first provider is a bucket that drops connections or refuses requests. */
@Tag("long")
class BucketFaultsTest extends ArchiveTestBase {
  private FakeBucket bucket;

  @BeforeEach
  void start() throws IOException {
    bucket = new FakeBucket();
    connect();
    Files.write(tree.resolve("file"), randomBytes(1, 100_000));
  }

  @AfterEach
  void stop() throws IOException {
    archive.members.get(0).provider().close();
    bucket.close();
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4})
  void aRestoreSurvivesADroppedConnectionInAnyDownload(int download) throws IOException {
    archive.snapshot(tree, 10);
    archive.stop(2);
    AtomicInteger downloads = new AtomicInteger();
    AtomicInteger drops = new AtomicInteger(2);
    AtomicReference<String> droppedKey = new AtomicReference<>();
    bucket.fault = (exchange, version) -> {
      if (downloads.incrementAndGet() == download) {
        droppedKey.set(version.key());
      }
      if (!version.key().equals(droppedKey.get()) || drops.getAndDecrement() <= 0) {
        return false;
      }
      exchange.sendResponseHeaders(200, version.bytes().length);
      exchange.getResponseBody().write(version.bytes(), 0, version.bytes().length / 2);
      exchange.getResponseBody().flush();
      throw new IOException("the server hangs up");
    };
    assertThat(describeTree(archive.restore("latest"))).isEqualTo(describeTree(tree));
    assertThat(drops.get()).isNegative();
    assertThat(archive.warnings).noneMatch(warning -> warning.contains("lost"));
  }

  @Test
  void aBucketThatIsOverloadedForLongerThanItsClientRetriesIsWaitedFor() throws IOException {
    archive.snapshot(tree, 10);
    archive.stop(2);
    long overloadEnd = archive.elapsedMillis() + 100;
    bucket.fault = (exchange, version) -> {
      boolean fails = version.key().contains("/shards/") && archive.elapsedMillis() < overloadEnd;
      if (fails) {
        FakeBucket.refuse(exchange, 503, "ServiceUnavailable", "Please try again.");
      }
      return fails;
    };
    assertThat(describeTree(archive.restore("latest"))).isEqualTo(describeTree(tree));
  }

  @ParameterizedTest
  @CsvSource({
    "GET, 403, AccessDenied",
    "GET, 403, InvalidObjectState",
    "GET, 400, KMS.DisabledException",
    "HEAD, 403, AccessDenied"
  })
  void aRefusalIsNoLossAndNoRepairSendsAnotherCopy(String method, int status, String code)
      throws IOException {
    archive.snapshot(tree, 10);
    int versions = bucket.versions.size();
    refuse(method, status, code);
    for (int repairs = 0; repairs < 2; repairs++) {
      connect();
      Audit.Report report = archive.audit(100, true, 1);
      assertThat(report.providers().get(0).faults).containsOnlyKeys(Audit.Fault.UNANSWERED);
      assertThat(report.isSound() || report.foundDamage()).isFalse();
    }
    assertThat(bucket.versions).hasSize(versions);
    assertThat(archive.warnings)
        .anyMatch(
            warning -> warning.contains(method.equals("GET") ? "its own words" : "Forbidden"));
  }

  @Test
  void aMissingOrCorruptObjectIsRepaired() throws IOException {
    archive.snapshot(tree, 10);
    bucket.versions.remove(0);
    bucket.versions.get(0).bytes()[0] ^= 1;
    Audit.ProviderFindings found = archive.audit(100, true, 1).providers().get(0);
    assertThat(found.faults.get(Audit.Fault.LOST)).isEqualTo(2);
    assertThat(found.repaired).isEqualTo(2);
  }

  @Test
  void aBucketThatRefusesReadsIsSentOnlyOneObjectAndIsReported() throws IOException {
    refuse("GET", 403, "AccessDenied");
    archive.snapshot(tree, 10);
    assertThat(bucket.versions).hasSize(1);
    assertThat(archive.warnings)
        .singleElement()
        .asString()
        .contains("kms:Decrypt", "its own words");
  }

  private void refuse(String method, int status, String code) {
    bucket.fault = (exchange, version) -> {
      boolean refuses = exchange.getRequestMethod().equals(method);
      if (refuses) {
        FakeBucket.refuse(exchange, status, code, "its own words");
      }
      return refuses;
    };
  }

  /**
   * Gives the archive a new client for the bucket, which has no memory of earlier calls, as in a
   * new command.
   */
  private void connect() throws IOException {
    archive.members.get(0).provider().close();
    archive.members.set(
        0,
        new ProviderSet.Member(
            "bucket",
            new S3Provider(bucket.config(), archive.key.ownerId(), Duration.ofSeconds(20)),
            Optional.empty()));
  }
}
