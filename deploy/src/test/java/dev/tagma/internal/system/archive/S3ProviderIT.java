package dev.tagma.internal.system.archive;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.testing.Prerequisite;
import java.io.IOException;
import java.net.URI;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import software.amazon.awssdk.auth.credentials.AwsBasicCredentials;
import software.amazon.awssdk.auth.credentials.StaticCredentialsProvider;
import software.amazon.awssdk.core.exception.SdkException;
import software.amazon.awssdk.core.sync.RequestBody;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.s3.LegacyMd5Plugin;
import software.amazon.awssdk.services.s3.S3Client;
import software.amazon.awssdk.services.s3.model.ObjectLockRetentionMode;
import software.amazon.awssdk.services.s3.model.ObjectVersion;
import software.amazon.awssdk.services.s3.model.S3Exception;

/**
 * Tests the archive with a MinIO bucket as one provider. Snapshots must survive even someone who
 * has the owner's key and MinIO's root credentials.
 */
@Tag("long")
class S3ProviderIT extends ArchiveServiceTestBase {
  private static final String USER = "tagma-test";
  private static final String PASSWORD = "not-a-secret";

  private Process minio;
  private S3Client s3;
  private String endpoint;

  @BeforeEach
  void startMinio() throws IOException, InterruptedException {
    Prerequisite.assume(
        shell.run("sh", "-c", "command -v minio").status() == 0,
        "this test needs 'minio'; install minio-server from conda-forge");
    endpoint = "http://127.0.0.1:" + (basePort + 3);
    ProcessBuilder server = shell.processBuilder(
        "minio",
        "server",
        "minio",
        "--address",
        "127.0.0.1:" + (basePort + 3),
        "--certs-dir",
        "certs");
    server
        .environment()
        .putAll(Map.of(
            "MINIO_ROOT_USER",
            USER,
            "MINIO_ROOT_PASSWORD",
            PASSWORD,
            "MINIO_BROWSER",
            "off",
            "MINIO_UPDATE",
            "off"));
    minio = server
        .redirectErrorStream(true)
        .redirectOutput(folder.resolve("minio.log").toFile())
        .start();
    s3 = S3Client.builder()
        .region(Region.US_EAST_1)
        .endpointOverride(URI.create(endpoint))
        .forcePathStyle(true)
        .addPlugin(LegacyMd5Plugin.create())
        .credentialsProvider(
            StaticCredentialsProvider.create(AwsBasicCredentials.create(USER, PASSWORD)))
        .build();
    Shell.await(this::tryCreateBuckets);
  }

  @AfterEach
  void stopMinio() throws InterruptedException {
    if (minio != null) {
      minio.destroyForcibly().waitFor();
      s3.close();
    }
  }

  @Test
  void noS3CallDeletesOrChangesASnapshotOrShortensItsRetentionAndALossIsRepaired()
      throws IOException {
    replaceInFile(
        "a/owner/archive.yaml",
        providerEntry(0),
        "  - bucket: unlocked\n    endpoint: %s\n    access-key: %s\n    secret-key: %s\n"
            .formatted(endpoint, USER, PASSWORD));
    sh("mkdir tree; head -c 9M /dev/urandom >tree/large");
    assertThat(archive("snapshot", "tree", "--keep-days", "2").err())
        .contains("provider 0 (bucket unlocked)", "object lock");
    replaceInFile("a/owner/archive.yaml", "unlocked", "locked");
    assertThat(archive("audit").status()).isEqualTo(1);
    archive("repair").ok();
    sh("echo more >tree/small");
    assertThat(archive("snapshot", "tree", "--keep-days", "5").err()).doesNotContain("warning");

    List<ObjectVersion> versions =
        s3.listObjectVersions(list -> list.bucket("locked")).versions();
    assertThat(versions).hasSizeGreaterThan(6);
    for (ObjectVersion version : versions) {
      String key = version.key();
      String id = version.versionId();
      assertThatThrownBy(() -> s3.deleteObject(delete ->
              delete.bucket("locked").key(key).versionId(id).bypassGovernanceRetention(true)))
          .isInstanceOf(S3Exception.class);
      for (ObjectLockRetentionMode mode : ObjectLockRetentionMode.knownValues()) {
        assertThatThrownBy(() -> s3.putObjectRetention(put -> put.bucket("locked")
                .key(key)
                .versionId(id)
                .bypassGovernanceRetention(true)
                .retention(
                    lock -> lock.mode(mode).retainUntilDate(Instant.now().plusSeconds(600)))))
            .isInstanceOf(S3Exception.class);
      }
      s3.putObject(put -> put.bucket("locked").key(key), RequestBody.fromString("ransom"));
      if (key.hashCode() % 2 == 0) {
        s3.deleteObject(delete -> delete.bucket("locked").key(key));
      }
    }
    assertThatThrownBy(() -> s3.deleteBucket(delete -> delete.bucket("locked")))
        .isInstanceOf(S3Exception.class);
    assertThat(archive("audit", "--spot-check", "100").ok())
        .contains("No loss was found in 2 snapshots.");

    // With one other provider down and the third without its snapshots, the restore depends on the
    // bucket.
    killProvider(1);
    sh("rm -r a/provider-2/data/owner/snapshots");
    loseLocalState();
    assertRestores("latest", "tree");
  }

  /**
   * Creates one bucket with object lock and one without, or returns false if MinIO is not up yet.
   */
  private boolean tryCreateBuckets() {
    assertThat(minio.isAlive()).isTrue();
    try {
      s3.createBucket(create -> create.bucket("locked").objectLockEnabledForBucket(true));
    } catch (SdkException notYetUp) {
      return false;
    }
    s3.createBucket(create -> create.bucket("unlocked"));
    return true;
  }
}
