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
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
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
import software.amazon.awssdk.services.s3.model.GetObjectResponse;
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

  /** The statuses for a version that is not there, or is a delete marker. */
  private static final Set<Integer> MISSING = Set.of(404, 405);

  /** The statuses for a version that is there, and is not given out. */
  private static final Set<Integer> REFUSED = Set.of(400, 403);

  private final S3Client s3;
  private final String bucket;
  private final String prefix;
  private final Duration timeout;

  /** Guards the next three fields, so that no second object is sent before the first is checked. */
  private final Object firstWrite = new Object();

  private Optional<Written> first = Optional.empty();
  private boolean isChecked;

  /** What was wrong with the first object that was written. */
  private Optional<String> defect = Optional.empty();

  private record Written(Name name, String version) {}

  /** Looks at one version of an object, and gives nothing if that is not what is sought. */
  private interface Look<T> {
    Optional<T> at(String version) throws IOException;
  }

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
    synchronized (firstWrite) {
      if (defect.isEmpty() && !isChecked) {
        Written written =
            first.isPresent() ? first.get() : new Written(name, put(name, bytes, expiry));
        first = Optional.of(written);
        defect = defectOf(written.name(), written.version());
        isChecked = true;
        if (defect.isEmpty() && written.name().equals(name)) {
          return Optional.empty();
        }
      }
      if (defect.isPresent()) {
        throw new Refusal(defect.get());
      }
    }
    put(name, bytes, expiry);
    return Optional.empty();
  }

  private String put(Name name, byte[] bytes, long expiry) throws IOException {
    return call(() -> s3.putObject(
            put -> put.bucket(bucket)
                .key(prefix + name)
                .contentMD5(Md5Utils.md5AsBase64(bytes))
                .objectLockMode(ObjectLockMode.COMPLIANCE)
                .objectLockRetainUntilDate(Times.instant(expiry)),
            RequestBody.fromBytes(bytes)))
        .versionId();
  }

  @Override
  public Optional<byte[]> read(Name name) throws IOException {
    return call(() -> {
      try {
        Optional<byte[]> top = get(name, null);
        if (top.isPresent()) {
          return top;
        }
      } catch (S3Exception e) {
        // Without s3:ListBucket a missing key is refused too, so only its versions can tell.
        rethrowUnlessAboutOneVersion(e);
      }
      return search(name, 1, version -> get(name, version)).values().stream().findFirst();
    });
  }

  @Override
  public long expiry(Name name) throws IOException {
    return call(
        () -> locks(name).values().stream().mapToLong(Long::longValue).min().orElse(0));
  }

  /** It extends every locked version, since only a read could tell which is the true one. */
  @Override
  public Statement extend(Name name, long expiry) throws IOException {
    return call(() -> {
      Map<String, Long> locks = locks(name);
      for (Map.Entry<String, Long> locked : locks.entrySet()) {
        if (locked.getValue() < expiry) {
          s3.putObjectRetention(put -> put.bucket(bucket)
              .key(prefix + name)
              .versionId(locked.getKey())
              .retention(lock -> lock.mode(ObjectLockRetentionMode.COMPLIANCE)
                  .retainUntilDate(Times.instant(expiry))));
        }
      }
      return new Statement(0, locks.isEmpty() ? 0 : expiry, Optional.empty(), Bytes.EMPTY);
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
   * Returns why nothing more may be sent, if a version that was just written shows no lock or
   * cannot be read. Else the bucket would fill with objects that restore nothing, and that nobody
   * can delete.
   */
  private Optional<String> defectOf(Name name, String version) throws IOException {
    String defect =
        "it shows no object lock on what it was sent; grant s3:GetObjectVersion and s3:GetObjectRetention";
    try {
      if (call(() -> lockedUntil(name, version)).isEmpty()) {
        return Optional.of(defect);
      }
      defect =
          "it does not give back what it was sent; grant s3:GetObjectVersion, and kms:Decrypt if it encrypts with KMS";
      return call(() -> get(name, version)).isEmpty() ? Optional.of(defect) : Optional.empty();
    } catch (Refusal e) {
      return Optional.of(defect + " (" + e.getMessage() + ")");
    }
  }

  /** Returns until when each locked version is locked. */
  private Map<String, Long> locks(Name name) throws IOException {
    return search(name, Integer.MAX_VALUE, version -> lockedUntil(name, version));
  }

  /**
   * Returns what up to so many versions give. A version may be archived, or under somebody's own
   * key, and must not hide the others. But it may be the true one, so its refusal is no loss.
   *
   * @throws S3Exception if none gives anything, and one is there and was refused
   */
  private <T> Map<String, T> search(Name name, int limit, Look<T> look) throws IOException {
    Map<String, T> found = new LinkedHashMap<>();
    S3Exception refusal = null;
    for (String version : versions(name)) {
      try {
        look.at(version).ifPresent(result -> found.put(version, result));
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

  private Optional<byte[]> get(Name name, @Nullable String version) throws IOException {
    try (ResponseInputStream<GetObjectResponse> in =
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
      // A connection that is closed early can look like the end of the body.
      Long length = in.response().contentLength();
      if (length != null && bytes.size() < length) {
        throw new IOException("the connection closed before the end of an object");
      }
      return Optional.of(bytes.toByteArray()).filter(name::names);
    }
  }

  private static void rethrowUnlessAboutOneVersion(S3Exception failure) {
    if (!MISSING.contains(failure.statusCode()) && !REFUSED.contains(failure.statusCode())) {
      throw failure;
    }
  }

  /** Returns nothing for a version that has no lock, or one that an administrator can lift. */
  private Optional<Long> lockedUntil(Name name, String version) {
    HeadObjectResponse head =
        s3.headObject(get -> get.bucket(bucket).key(prefix + name).versionId(version));
    return Optional.ofNullable(head.objectLockRetainUntilDate())
        .filter(unused -> head.objectLockMode() == ObjectLockMode.COMPLIANCE)
        .map(Instant::getEpochSecond);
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
      boolean isPassing =
          e.statusCode() >= 500 || e.statusCode() == 408 || e.isThrottlingException();
      String reason = Text.printable(
          e.awsErrorDetails() == null || e.awsErrorDetails().errorMessage() == null
              ? "it answered with status " + e.statusCode()
                  + (isPassing
                      ? ""
                      : "; check the credentials, and that the bucket has object lock")
              : e.awsErrorDetails().errorMessage());
      throw isPassing ? new IOException(reason) : new Refusal(reason);
    } catch (RuntimeException e) {
      // A reply that lacks a field ends here too.
      throw new IOException(Text.reason(e), e);
    }
  }
}
