package dev.tagma.internal.archive.remote;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Name;
import dev.tagma.internal.archive.Offer;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.Statement;
import dev.tagma.internal.archive.Times;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import software.amazon.awssdk.auth.credentials.AwsBasicCredentials;
import software.amazon.awssdk.auth.credentials.AwsCredentialsProvider;
import software.amazon.awssdk.auth.credentials.AwsCredentialsProviderChain;
import software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider;
import software.amazon.awssdk.auth.credentials.ProfileCredentialsProvider;
import software.amazon.awssdk.auth.credentials.StaticCredentialsProvider;
import software.amazon.awssdk.core.ResponseInputStream;
import software.amazon.awssdk.core.checksums.RequestChecksumCalculation;
import software.amazon.awssdk.core.checksums.ResponseChecksumValidation;
import software.amazon.awssdk.core.sync.RequestBody;
import software.amazon.awssdk.http.urlconnection.UrlConnectionHttpClient;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.s3.LegacyMd5Plugin;
import software.amazon.awssdk.services.s3.S3Client;
import software.amazon.awssdk.services.s3.S3ClientBuilder;
import software.amazon.awssdk.services.s3.model.EncodingType;
import software.amazon.awssdk.services.s3.model.HeadObjectResponse;
import software.amazon.awssdk.services.s3.model.ObjectLockMode;
import software.amazon.awssdk.services.s3.model.ObjectLockRetentionMode;
import software.amazon.awssdk.services.s3.model.ObjectVersion;
import software.amazon.awssdk.services.s3.model.S3Exception;
import software.amazon.awssdk.utils.Md5Utils;

/**
 * A bucket with object lock, used in compliance mode. That protects versions, not keys: whoever has
 * the credentials can still put another version or a delete marker on top. So an object is any
 * version of its key that has the right hash.
 */
final class S3Provider implements Provider {

  private final S3Client s3;
  private final String bucket;
  private final String prefix;
  private final Duration timeout;

  /** Whether it can see the lock of an object that it has written, once that is known. */
  private volatile Optional<Boolean> seesLocks = Optional.empty();

  private interface Call<T> {
    T run() throws IOException;
  }

  S3Provider(Site.S3 site, Digest owner, Duration timeout) {
    this.timeout = timeout;
    bucket = site.bucket();
    prefix = "tagma-1/" + owner + "/";
    S3ClientBuilder builder = S3Client.builder()
        .region(Region.of(site.region()))
        .httpClientBuilder(UrlConnectionHttpClient.builder()
            .connectionTimeout(Duration.ofSeconds(10))
            .socketTimeout(timeout))
        .overrideConfiguration(settings -> settings.apiCallTimeout(timeout))
        .responseChecksumValidation(ResponseChecksumValidation.WHEN_REQUIRED)
        .requestChecksumCalculation(RequestChecksumCalculation.WHEN_REQUIRED)
        .addPlugin(LegacyMd5Plugin.create())
        .credentialsProvider(site.credentials()
            .<AwsCredentialsProvider>map(keys -> StaticCredentialsProvider.create(
                AwsBasicCredentials.create(keys.getKey(), keys.getValue())))
            .orElseGet(() -> AwsCredentialsProviderChain.of(
                EnvironmentVariableCredentialsProvider.create(),
                ProfileCredentialsProvider.create())));
    site.endpoint().ifPresent(uri -> builder.endpointOverride(uri).forcePathStyle(true));
    s3 = builder.build();
  }

  @Override
  public Optional<Statement> write(Name name, byte[] bytes, long expiry) throws IOException {
    requireToSeeLocks();
    String version = call(() -> s3.putObject(
            put -> put.bucket(bucket)
                .key(prefix + name)
                .contentMD5(Md5Utils.md5AsBase64(bytes))
                .objectLockMode(ObjectLockMode.COMPLIANCE)
                .objectLockRetainUntilDate(Times.instant(expiry)),
            RequestBody.fromBytes(bytes)))
        .versionId();
    if (seesLocks.isEmpty()) {
      seesLocks = Optional.of(call(() -> lockedUntil(name, version)) > 0);
      requireToSeeLocks();
    }
    return Optional.empty();
  }

  @Override
  public Optional<byte[]> read(Name name) throws IOException {
    return call(() -> {
      Optional<byte[]> top = get(name, null);
      for (String version : top.isPresent() ? List.<String>of() : versions(name)) {
        Optional<byte[]> below = get(name, version);
        if (below.isPresent()) {
          return below;
        }
      }
      return top;
    });
  }

  @Override
  public long expiry(Name name) throws IOException {
    return call(() -> versions(name).stream()
        .mapToLong(version -> lockedUntil(name, version))
        .filter(until -> until > 0)
        .min()
        .orElse(0));
  }

  /** It extends every locked version, since only a read could tell which is the true one. */
  @Override
  public Statement extend(Name name, long expiry) throws IOException {
    return call(() -> {
      boolean isLocked = false;
      for (String version : versions(name)) {
        long until = lockedUntil(name, version);
        isLocked |= until > 0;
        if (0 < until && until < expiry) {
          s3.putObjectRetention(put -> put.bucket(bucket)
              .key(prefix + name)
              .versionId(version)
              .retention(lock -> lock.mode(ObjectLockRetentionMode.COMPLIANCE)
                  .retainUntilDate(Times.instant(expiry))));
        }
      }
      return new Statement(0, isLocked ? expiry : 0, Optional.empty(), Bytes.EMPTY);
    });
  }

  @Override
  public Optional<Statement> challenge(Name name, Digest challenge) {
    return Optional.empty();
  }

  @Override
  public List<Digest> snapshots() throws IOException {
    String folder = prefix + Name.Kind.SNAPSHOT.folder() + "/";
    return call(() -> list(folder)
        .filter(version -> version.key().startsWith(folder))
        .flatMap(version -> Name.parseHash(version.key().substring(folder.length())).stream())
        .distinct()
        .toList());
  }

  @Override
  public Optional<Offer> offer() {
    return Optional.empty();
  }

  @Override
  public void close() {
    s3.close();
  }

  /**
   * Else every object would pass for lost, and be sent again and again under a lock that nobody can
   * lift.
   */
  private void requireToSeeLocks() throws Refusal {
    if (!seesLocks.orElse(true)) {
      throw new Refusal(
          "it shows no object lock on what it was sent; grant s3:GetObjectVersion and s3:GetObjectRetention");
    }
  }

  private Optional<byte[]> get(Name name, @Nullable String version) throws IOException {
    try (ResponseInputStream<?> in =
        s3.getObject(get -> get.bucket(bucket).key(prefix + name).versionId(version))) {
      // The client's own timeout ends where the body begins.
      long deadline = Clock.SYSTEM.elapsedMillis() + timeout.toMillis();
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      byte[] buffer = new byte[64 << 10];
      for (int count; (count = in.read(buffer)) >= 0; ) {
        bytes.write(buffer, 0, count);
        if (bytes.size() > Name.MAX_OBJECT_BYTES) {
          in.abort();
          return Optional.empty();
        } else if (Clock.SYSTEM.elapsedMillis() > deadline) {
          in.abort();
          throw new IOException("it did not send an object within " + timeout.toSeconds() + " s");
        }
      }
      return Optional.of(bytes.toByteArray()).filter(name::names);
    } catch (S3Exception e) {
      rethrowUnlessAboutOneVersion(e);
      return Optional.empty();
    }
  }

  /**
   * A version may be missing, archived, or under somebody's own key, and must not hide the others.
   */
  private static void rethrowUnlessAboutOneVersion(S3Exception failure) {
    if (!Set.of(400, 403, 404, 405).contains(failure.statusCode())) {
      throw failure;
    }
  }

  /** Returns 0 for a version that has no lock, or one that an administrator can lift. */
  private long lockedUntil(Name name, String version) {
    HeadObjectResponse head;
    try {
      head = s3.headObject(get -> get.bucket(bucket).key(prefix + name).versionId(version));
    } catch (S3Exception e) {
      rethrowUnlessAboutOneVersion(e);
      return 0;
    }
    return head.objectLockMode() == ObjectLockMode.COMPLIANCE
            && head.objectLockRetainUntilDate() != null
        ? head.objectLockRetainUntilDate().getEpochSecond()
        : 0;
  }

  /** Returns the oldest first, which is the true one unless it was mended. */
  private List<String> versions(Name name) {
    List<String> ids = list(prefix + name)
        .filter(version -> version.key().equals(prefix + name))
        .map(ObjectVersion::versionId)
        .collect(Collectors.toCollection(ArrayList::new));
    Collections.reverse(ids);
    return ids;
  }

  /** Keys come encoded, since one with a control character would make the XML unreadable. */
  private Stream<ObjectVersion> list(String keyPrefix) {
    return s3
        .listObjectVersionsPaginator(
            list -> list.bucket(bucket).prefix(keyPrefix).encodingType(EncodingType.URL))
        .stream()
        .limit(MAX_SNAPSHOTS / 100)
        .flatMap(page -> page.versions().stream())
        .limit(MAX_SNAPSHOTS);
  }

  private static <T> T call(Call<T> call) throws IOException {
    try {
      return call.run();
    } catch (S3Exception e) {
      throw new Refusal(Text.printable(
          e.awsErrorDetails() == null || e.awsErrorDetails().errorMessage() == null
              ? "it answered with status " + e.statusCode()
                  + "; check the credentials, and that the bucket has object lock"
              : e.awsErrorDetails().errorMessage()));
    } catch (RuntimeException e) {
      // A reply that lacks a field ends here too.
      throw new IOException(Text.reason(e), e);
    }
  }
}
