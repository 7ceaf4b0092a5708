package dev.tagma.internal.archive.remote;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.ProviderCapacity;
import dev.tagma.internal.archive.ProviderStatement;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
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
import software.amazon.awssdk.services.s3.model.GetObjectResponse;
import software.amazon.awssdk.services.s3.model.HeadObjectResponse;
import software.amazon.awssdk.services.s3.model.ListObjectVersionsResponse;
import software.amazon.awssdk.services.s3.model.ObjectLockMode;
import software.amazon.awssdk.services.s3.model.ObjectLockRetentionMode;
import software.amazon.awssdk.services.s3.model.ObjectVersion;
import software.amazon.awssdk.services.s3.model.S3Exception;
import software.amazon.awssdk.utils.Md5Utils;

/**
 * A provider that is an S3 bucket with object lock in compliance mode. It signs nothing, and cannot
 * be challenged.
 *
 * <p>The lock protects versions, not keys: whoever has the credentials can still put another
 * version or a delete marker on top. So this class searches a key's versions, and accepts any that
 * has the right hash.
 */
final class S3Provider implements Provider {

  /** The HTTP statuses for a version that does not exist, or is a delete marker. */
  private static final Set<Integer> MISSING = Set.of(404, 405);

  /** The HTTP statuses for a version that may exist, but that the bucket refuses to return. */
  private static final Set<Integer> REFUSED = Set.of(400, 403);

  /** The most versions that one listing visits. Junk keys and repeated versions of a key count. */
  private static final int MAX_VERSIONS = MAX_SNAPSHOTS;

  /** The most pages that one listing fetches. A page of delete markers has no versions at all. */
  private static final int MAX_PAGES = 1_000;

  private final S3Client s3;
  private final String bucket;
  private final String prefix;
  private final Duration timeout;

  /**
   * Guards {@code firstVersion}, {@code isChecked} and {@code readBackError}, so that no second
   * object is sent before the first has been read back.
   */
  private final Object firstWriteLock = new Object();

  private Optional<WrittenVersion> firstVersion = Optional.empty();
  private boolean isChecked;

  /**
   * Why the first object that was written failed its check. If present, every write is refused with
   * this message.
   */
  private Optional<String> readBackError = Optional.empty();

  private record WrittenVersion(ObjectName name, String version) {}

  /**
   * A request about one version of an object. It returns empty if that version is not what the
   * caller seeks.
   */
  private interface VersionProbe<T> {
    Optional<T> at(String version) throws IOException;
  }

  private interface Call<T> {
    T run() throws IOException;
  }

  S3Provider(ProviderConfig.S3 config, Digest owner, Duration timeout) {
    this.timeout = timeout;
    bucket = config.bucket();
    prefix = "tagma-1/" + owner + "/";
    S3ClientBuilder builder = S3Client.builder()
        .region(Region.of(config.region()))
        .httpClientBuilder(UrlConnectionHttpClient.builder()
            .connectionTimeout(Duration.ofSeconds(10))
            .socketTimeout(timeout))
        .overrideConfiguration(settings -> settings.apiCallTimeout(timeout))
        .responseChecksumValidation(ResponseChecksumValidation.WHEN_REQUIRED)
        .requestChecksumCalculation(RequestChecksumCalculation.WHEN_REQUIRED)
        .addPlugin(LegacyMd5Plugin.create())
        .credentialsProvider(config
            .credentials()
            .<AwsCredentialsProvider>map(keys -> StaticCredentialsProvider.create(
                AwsBasicCredentials.create(keys.getKey(), keys.getValue())))
            .orElseGet(() -> AwsCredentialsProviderChain.of(
                EnvironmentVariableCredentialsProvider.create(),
                ProfileCredentialsProvider.create())));
    config.endpoint().ifPresent(uri -> builder.endpointOverride(uri).forcePathStyle(true));
    try {
      s3 = builder.build();
    } catch (IllegalArgumentException e) {
      throw new ConfigException(
          "the AWS settings in ~/.aws or in the environment cannot be used: " + Text.reason(e), e);
    }
  }

  @Override
  public Optional<ProviderStatement> write(ObjectName name, byte[] bytes, long expiry)
      throws IOException {
    synchronized (firstWriteLock) {
      if (readBackError.isEmpty() && !isChecked) {
        WrittenVersion written = firstVersion.isPresent()
            ? firstVersion.get()
            : new WrittenVersion(name, put(name, bytes, expiry));
        firstVersion = Optional.of(written);
        readBackError = checkReadBack(written.name(), written.version());
        isChecked = true;
        if (readBackError.isEmpty() && written.name().equals(name)) {
          return Optional.empty();
        }
      }
      if (readBackError.isPresent()) {
        throw new RefusedException(readBackError.get());
      }
    }
    put(name, bytes, expiry);
    return Optional.empty();
  }

  private String put(ObjectName name, byte[] bytes, long expiry) throws IOException {
    return call(() -> s3.putObject(
            put -> put.bucket(bucket)
                .key(prefix + name)
                .contentMD5(Md5Utils.md5AsBase64(bytes))
                .objectLockMode(ObjectLockMode.COMPLIANCE)
                .objectLockRetainUntilDate(ArchiveTime.instant(expiry)),
            RequestBody.fromBytes(bytes)))
        .versionId();
  }

  @Override
  public Optional<byte[]> read(ObjectName name) throws IOException {
    return call(() -> {
      try {
        Optional<byte[]> newest = get(name, null);
        if (newest.isPresent()) {
          return newest;
        }
      } catch (S3Exception e) {
        // Without s3:ListBucket a missing key is refused too, so only the list of the key's
        // versions can tell a loss from a refusal.
        rethrowUnlessAboutOneVersion(e);
      }
      return probeVersions(name, 1, version -> get(name, version)).values().stream()
          .findFirst();
    });
  }

  /**
   * Returns the earliest expiry among the object's locked versions, because only a read could tell
   * which version has the right bytes. Returns 0 if none is locked.
   */
  @Override
  public long expiry(ObjectName name) throws IOException {
    return call(() ->
        lockExpiries(name).values().stream().mapToLong(Long::longValue).min().orElse(0));
  }

  /**
   * Extends every locked version of the object, because only a read could tell which version has
   * the right bytes.
   */
  @Override
  public ProviderStatement extend(ObjectName name, long expiry) throws IOException {
    return call(() -> {
      Map<String, Long> lockExpiries = lockExpiries(name);
      for (Map.Entry<String, Long> locked : lockExpiries.entrySet()) {
        if (locked.getValue() < expiry) {
          s3.putObjectRetention(put -> put.bucket(bucket)
              .key(prefix + name)
              .versionId(locked.getKey())
              .retention(lock -> lock.mode(ObjectLockRetentionMode.COMPLIANCE)
                  .retainUntilDate(ArchiveTime.instant(expiry))));
        }
      }
      return new ProviderStatement(
          0, lockExpiries.isEmpty() ? 0 : expiry, Optional.empty(), Bytes.EMPTY);
    });
  }

  @Override
  public Optional<ProviderStatement> challenge(ObjectName name, Digest challenge) {
    return Optional.empty();
  }

  @Override
  public Listing snapshots() throws IOException {
    String folder = prefix + ObjectName.Kind.SNAPSHOT.folder() + "/";
    return call(() -> {
      Set<Digest> hashes = new LinkedHashSet<>();
      boolean isComplete = forEachVersion(folder, version -> {
        if (version.key().startsWith(folder)) {
          ObjectName.parseHash(version.key().substring(folder.length())).ifPresent(hashes::add);
        }
      });
      return new Listing(List.copyOf(hashes), isComplete);
    });
  }

  @Override
  public Optional<ProviderCapacity> capacity() {
    return Optional.empty();
  }

  @Override
  public void close() {
    s3.close();
  }

  /**
   * Checks that a version which was just written shows its lock and can be read, and otherwise
   * returns an error message. Without this check, the bucket could fill with objects that restore
   * nothing and that nobody can delete.
   */
  private Optional<String> checkReadBack(ObjectName name, String version) throws IOException {
    String readBackError =
        "it shows no object lock on what it was sent; grant s3:GetObjectVersion and s3:GetObjectRetention";
    try {
      if (call(() -> lockedUntil(name, version)).isEmpty()) {
        return Optional.of(readBackError);
      }
      readBackError =
          "it does not give back what it was sent; grant s3:GetObjectVersion, and kms:Decrypt if it encrypts with KMS";
      return call(() -> get(name, version)).isEmpty()
          ? Optional.of(readBackError)
          : Optional.empty();
    } catch (RefusedException e) {
      return Optional.of(readBackError + " (" + e.getMessage() + ")");
    }
  }

  /** Returns the expiry of each version that is locked in compliance mode, by version id. */
  private Map<String, Long> lockExpiries(ObjectName name) throws IOException {
    return probeVersions(name, Integer.MAX_VALUE, version -> lockedUntil(name, version));
  }

  /**
   * Probes an object's versions, oldest first, until {@code limit} of them have given a result, and
   * returns the results by version id.
   *
   * <p>The bucket may refuse a version, for example one that is in Glacier or is encrypted with
   * someone else's key. Such a version must not hide the others. But it may be the version with the
   * right bytes, so a refusal is not reported as a loss.
   *
   * @throws S3Exception if no version gives a result and at least one was refused
   */
  private <T> Map<String, T> probeVersions(ObjectName name, int limit, VersionProbe<T> probe)
      throws IOException {
    Map<String, T> found = new LinkedHashMap<>();
    S3Exception refusal = null;
    for (String version : versions(name)) {
      try {
        probe.at(version).ifPresent(result -> found.put(version, result));
      } catch (S3Exception e) {
        rethrowUnlessAboutOneVersion(e);
        refusal = MISSING.contains(e.statusCode()) ? refusal : e;
      }
      if (found.size() == limit) {
        break;
      }
    }
    if (found.isEmpty() && refusal != null) {
      throw refusal;
    }
    return found;
  }

  /**
   * Downloads a version, or the newest if {@code version} is null. Returns empty if it is too large
   * or has the wrong hash.
   */
  private Optional<byte[]> get(ObjectName name, @Nullable String version) throws IOException {
    try (ResponseInputStream<GetObjectResponse> in =
        s3.getObject(get -> get.bucket(bucket).key(prefix + name).versionId(version))) {
      // The S3 client's own timeout does not cover reading the body.
      long deadline = Clock.SYSTEM.elapsedMillis() + timeout.toMillis();
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      byte[] buffer = new byte[64 << 10];
      for (int count; (count = in.read(buffer)) >= 0; ) {
        bytes.write(buffer, 0, count);
        if (bytes.size() > ObjectName.MAX_OBJECT_BYTES) {
          in.abort();
          return Optional.empty();
        } else if (Clock.SYSTEM.elapsedMillis() > deadline) {
          in.abort();
          throw new IOException("it did not send an object within " + timeout.toSeconds() + " s");
        }
      }
      // A connection that is closed early can look like the end of the body.
      Long length = in.response().contentLength();
      if (length != null && bytes.size() < length) {
        throw new IOException("the connection closed before the end of an object");
      }
      return Optional.of(bytes.toByteArray()).filter(name::matches);
    }
  }

  private static void rethrowUnlessAboutOneVersion(S3Exception failure) {
    if (!MISSING.contains(failure.statusCode()) && !REFUSED.contains(failure.statusCode())) {
      throw failure;
    }
  }

  /**
   * Returns the time until which a version is locked. Returns empty if it has no lock, or a
   * governance lock, which an administrator can lift.
   */
  private Optional<Long> lockedUntil(ObjectName name, String version) {
    HeadObjectResponse head =
        s3.headObject(get -> get.bucket(bucket).key(prefix + name).versionId(version));
    return Optional.ofNullable(head.objectLockRetainUntilDate())
        .filter(unused -> head.objectLockMode() == ObjectLockMode.COMPLIANCE)
        .map(Instant::getEpochSecond);
  }

  /**
   * Returns an object's version ids, the oldest first. The oldest has the right bytes unless the
   * object has been repaired.
   */
  private List<String> versions(ObjectName name) {
    List<String> ids = new ArrayList<>();
    forEachVersion(prefix + name, version -> {
      if (version.key().equals(prefix + name)) {
        ids.add(version.versionId());
      }
    });
    Collections.reverse(ids);
    return ids;
  }

  /**
   * Visits the versions under a prefix, up to {@link #MAX_VERSIONS} and {@link #MAX_PAGES}, and
   * returns whether it visited all of them. It asks for URL-encoded keys, because a key with a
   * control character would make the XML reply unreadable.
   */
  private boolean forEachVersion(String keyPrefix, Consumer<ObjectVersion> visitor) {
    Iterator<ListObjectVersionsResponse> pages = s3.listObjectVersionsPaginator(
            list -> list.bucket(bucket).prefix(keyPrefix).encodingType(EncodingType.URL))
        .iterator();
    int visited = 0;
    for (int page = 0; page < MAX_PAGES && visited < MAX_VERSIONS && pages.hasNext(); page++) {
      for (ObjectVersion version : pages.next().versions()) {
        if (visited == MAX_VERSIONS) {
          return false;
        }
        visitor.accept(version);
        visited++;
      }
    }
    return !pages.hasNext();
  }

  /**
   * Runs an S3 call. A transient error becomes a plain {@link IOException}, which is retried, and
   * any other error from the bucket becomes a refusal.
   */
  private static <T> T call(Call<T> call) throws IOException {
    try {
      return call.run();
    } catch (S3Exception e) {
      boolean isTransient =
          e.statusCode() >= 500 || e.statusCode() == 408 || e.isThrottlingException();
      String reason = Text.printable(
          e.awsErrorDetails() == null || e.awsErrorDetails().errorMessage() == null
              ? "it answered with status " + e.statusCode()
                  + (isTransient
                      ? ""
                      : "; check the credentials, and that the bucket has object lock")
              : e.awsErrorDetails().errorMessage());
      throw isTransient ? new IOException(reason) : new RefusedException(reason);
    } catch (RuntimeException e) {
      // This also catches the failure that a reply with a missing field causes.
      throw new IOException(Text.reason(e), e);
    }
  }
}
