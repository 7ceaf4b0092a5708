package dev.tagma.internal.archive;

import dev.tagma.internal.codec.Digest;
import java.io.Closeable;
import java.io.IOException;
import java.util.List;
import java.util.Optional;

/**
 * One of the independent stores of an archive, as one owner sees it. No call deletes an object,
 * changes it or shortens its life, so a stolen key cannot destroy a snapshot. This is the
 * restricted interface of SafeStore (Kotla, 2008), sections 5.2.2 and 5.5.1, where a provider is
 * called an SSP.
 *
 * <p>Calls block, are thread-safe, and are safe to repeat. Their results are only what the provider
 * claims, and the caller must check them.
 */
public interface Provider extends Closeable {
  /** The most snapshot records that one listing returns. */
  int MAX_SNAPSHOTS = 100_000;

  /**
   * The snapshot records that a provider lists.
   *
   * @param isComplete false if the listing stopped at a limit, so that the provider may have more
   *     records. The hashes that were listed can be used either way
   */
  record Listing(List<Digest> hashes, boolean isComplete) {
    /**
     * Returns the listing of a provider whose only limit is {@link Provider#MAX_SNAPSHOTS} hashes.
     */
    public static Listing of(List<Digest> hashes) {
      return new Listing(hashes, hashes.size() < MAX_SNAPSHOTS);
    }
  }

  /**
   * The provider was reached, and refused the request. Unlike other failures, a refusal is not
   * retried.
   */
  final class RefusedException extends IOException {
    public RefusedException(String reason) {
      super(reason);
    }
  }

  /**
   * Stores an object, or repairs the provider's copy of it, and keeps it at least until
   * {@code expiry}.
   *
   * @return the receipt, or empty if the provider does not sign statements
   */
  Optional<ProviderStatement> write(ObjectName name, byte[] bytes, long expiry) throws IOException;

  /** Returns an object's bytes, or empty if the provider does not have the object. */
  Optional<byte[]> read(ObjectName name) throws IOException;

  /**
   * Returns the time until which the provider keeps an object, or 0 if it does not have the object.
   * The provider does not read the object's bytes, so it may miss damage.
   */
  long expiry(ObjectName name) throws IOException;

  /**
   * Keeps an object at least until {@code expiry}.
   *
   * @return a receipt, or an admission that the object is lost. Its signature is empty if the
   *     provider does not sign statements
   */
  ProviderStatement extend(ObjectName name, long expiry) throws IOException;

  /**
   * Has the provider read an object, and sign either its hash with the challenge or an admission of
   * loss. Returns empty if the provider cannot be challenged, as an S3 bucket cannot.
   */
  Optional<ProviderStatement> challenge(ObjectName name, Digest challenge) throws IOException;

  /** Lists the owner's snapshot records at this provider. */
  Listing snapshots() throws IOException;

  /**
   * Returns the provider's disks and the owner's quota, or empty if the provider does not report
   * them.
   */
  Optional<ProviderCapacity> capacity() throws IOException;
}
