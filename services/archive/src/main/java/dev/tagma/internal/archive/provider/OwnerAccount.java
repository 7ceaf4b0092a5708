package dev.tagma.internal.archive.provider;

import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.ProviderCapacity;
import dev.tagma.internal.archive.ProviderStatement;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/**
 * One owner's account at a Tagma provider. It checks the owner's requests, keeps the objects on the
 * provider's disks, and signs the statements about them. See SafeStore (Kotla, 2008), section
 * 5.5.1, where the code across disks is fixed for an account; here each write chooses it.
 * Thread-safe.
 */
public final class OwnerAccount implements Provider {
  private final Digest owner;
  private final StatementSigner statementSigner;
  private final Clock clock;
  private final DiskArray disks;

  /**
   * Opens an account, and counts the objects that it already holds against the quota.
   *
   * @param folders the owner's folder on each disk
   */
  public OwnerAccount(
      Digest owner, List<Path> folders, long quota, StatementSigner statementSigner, Clock clock) {
    this.owner = owner;
    this.statementSigner = statementSigner;
    this.clock = clock;
    disks = new DiskArray(folders, quota, new RateLimitedLogger(OwnerAccount.class, clock));
  }

  /**
   * Writes an object with the default code, which survives the loss of any one disk if there are
   * several.
   */
  @Override
  public Optional<ProviderStatement> write(ObjectName name, byte[] bytes, long expiry)
      throws IOException {
    return Optional.of(write(name, bytes, expiry, 0));
  }

  /**
   * Writes an object so that any {@code disksNeeded} disks restore it, and returns the receipt. A
   * {@code disksNeeded} of 0 means all disks but one, and at least 1.
   */
  public ProviderStatement write(ObjectName name, byte[] bytes, long expiry, int disksNeeded)
      throws IOException {
    int count = disks.capacity().disks();
    checkExpiry(expiry);
    refuseUnless(name.matches(bytes), "the bytes do not have the hash in their name");
    refuseUnless(disksNeeded <= count, "disks-needed is " + disksNeeded + ", and it has " + count);
    DiskArray.ObjectAction<ProviderStatement> write = object -> {
      object.write(bytes, disksNeeded == 0 ? Math.max(1, count - 1) : disksNeeded, expiry);
      return sign(name, object.expiry(), Optional.empty());
    };
    if (name.kind() == ObjectName.Kind.SHARD) {
      return disks.withObject(name, write);
    }
    // Refuse more snapshot records than one listing returns. Otherwise new records could push an
    // existing snapshot out of the listing.
    synchronized (this) {
      refuseUnless(
          expiry(name) > 0 || disks.snapshots().size() < MAX_SNAPSHOTS,
          "the owner has " + MAX_SNAPSHOTS + " snapshots there, which is the limit");
      return disks.withObject(name, write);
    }
  }

  @Override
  public Optional<byte[]> read(ObjectName name) throws IOException {
    return disks.withObject(name, DiskArray.StoredObject::read);
  }

  @Override
  public long expiry(ObjectName name) throws IOException {
    return disks.withObject(name, DiskArray.StoredObject::expiry);
  }

  @Override
  public ProviderStatement extend(ObjectName name, long expiry) throws IOException {
    checkExpiry(expiry);
    return disks.withObject(name, object -> {
      object.extend(expiry);
      if (object.expiry() == 0) {
        object.checkReadable();
      }
      return sign(name, object.expiry(), Optional.empty());
    });
  }

  @Override
  public Optional<ProviderStatement> challenge(ObjectName name, Digest challenge)
      throws IOException {
    return Optional.of(disks.withObject(name, object -> {
      Optional<ProviderStatement.ChallengeResponse> response = object
          .scrub()
          .map(bytes -> ProviderStatement.ChallengeResponse.compute(challenge, bytes));
      if (response.isEmpty()) {
        object.checkReadable();
      }
      return sign(name, response.isPresent() ? object.expiry() : 0, response);
    }));
  }

  @Override
  public Listing snapshots() {
    return Listing.of(disks.snapshots().stream().limit(MAX_SNAPSHOTS).toList());
  }

  @Override
  public Optional<ProviderCapacity> capacity() {
    return Optional.of(disks.capacity());
  }

  /**
   * Deletes the objects that expired more than a day before {@code now}. The extra day allows for a
   * clock that is somewhat wrong.
   */
  public void deleteExpired(long now) {
    disks.deleteExpired(now - ArchiveTime.DAY);
  }

  @Override
  public void close() {}

  private void checkExpiry(long expiry) throws RefusedException {
    long now = ArchiveTime.now(clock);
    refuseUnless(
        0 < expiry && expiry <= now + (ArchiveTime.MAX_DAYS + 1) * ArchiveTime.DAY,
        "it keeps nothing for more than " + ArchiveTime.MAX_DAYS + " days, and its clock shows "
            + ArchiveTime.format(now));
  }

  private ProviderStatement sign(
      ObjectName name, long expiry, Optional<ProviderStatement.ChallengeResponse> response)
      throws IOException {
    return statementSigner.sign(new ProviderStatement.Subject(owner, name), expiry, response);
  }

  private static void refuseUnless(boolean condition, String reason) throws RefusedException {
    if (!condition) {
      throw new RefusedException(reason);
    }
  }
}
