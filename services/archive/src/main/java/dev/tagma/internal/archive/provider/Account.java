package dev.tagma.internal.archive.provider;

import dev.tagma.internal.archive.Name;
import dev.tagma.internal.archive.Offer;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.Statement;
import dev.tagma.internal.archive.Times;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/** What a provider does for one owner. Thread-safe. */
public final class Account implements Provider {
  private final Digest owner;
  private final Signatory signatory;
  private final Clock clock;
  private final Disks disks;

  /**
   * Opens one.
   *
   * @param folders the owner's on each disk
   */
  public Account(Digest owner, List<Path> folders, long quota, Signatory signatory, Clock clock)
      throws IOException {
    this.owner = owner;
    this.signatory = signatory;
    this.clock = clock;
    disks = new Disks(folders, quota, new Warnings(Account.class, clock));
  }

  /** Writes so that any one disk may fail, if there are several. */
  @Override
  public Optional<Statement> write(Name name, byte[] bytes, long expiry) throws IOException {
    return Optional.of(write(name, bytes, expiry, 0));
  }

  /** Writes so that any so many disks give the object back, or as usual with 0. */
  public Statement write(Name name, byte[] bytes, long expiry, int disksNeeded) throws IOException {
    int count = disks.offer().disks();
    checkExpiry(expiry);
    refuseUnless(name.names(bytes), "the bytes do not have the hash in their name");
    refuseUnless(disksNeeded <= count, "disks-needed is " + disksNeeded + ", and it has " + count);
    Disks.Work<Statement> write = copy -> {
      copy.write(bytes, disksNeeded == 0 ? Math.max(1, count - 1) : disksNeeded, expiry);
      return sign(name, copy.expiry(), Optional.empty());
    };
    if (name.kind() == Name.Kind.SHARD) {
      return disks.with(name, write);
    }
    // One more than a listing holds would hide another.
    synchronized (this) {
      refuseUnless(
          expiry(name) > 0 || disks.snapshots().size() < MAX_SNAPSHOTS,
          "the owner has " + MAX_SNAPSHOTS + " snapshots there, which is the limit");
      return disks.with(name, write);
    }
  }

  @Override
  public Optional<byte[]> read(Name name) throws IOException {
    return disks.with(name, Disks.Copy::read);
  }

  @Override
  public long expiry(Name name) throws IOException {
    return disks.with(name, Disks.Copy::expiry);
  }

  @Override
  public Statement extend(Name name, long expiry) throws IOException {
    checkExpiry(expiry);
    return disks.with(name, copy -> {
      copy.extend(expiry);
      if (copy.expiry() == 0) {
        copy.checkReadable();
      }
      return sign(name, copy.expiry(), Optional.empty());
    });
  }

  @Override
  public Optional<Statement> challenge(Name name, Digest challenge) throws IOException {
    return Optional.of(disks.with(name, copy -> {
      Optional<Statement.Response> response =
          copy.scrub().map(bytes -> Statement.Response.to(challenge, bytes));
      if (response.isEmpty()) {
        copy.checkReadable();
      }
      return sign(name, response.isPresent() ? copy.expiry() : 0, response);
    }));
  }

  @Override
  public List<Digest> snapshots() {
    return disks.snapshots().stream().limit(MAX_SNAPSHOTS).toList();
  }

  @Override
  public Optional<Offer> offer() {
    return Optional.of(disks.offer());
  }

  /**
   * Deletes what expired over a day before a time, which allows for a clock that is somewhat wrong.
   */
  public void collect(long now) throws IOException {
    disks.collect(now - Times.DAY);
  }

  @Override
  public void close() {}

  private void checkExpiry(long expiry) throws Refusal {
    long now = Times.now(clock);
    refuseUnless(
        0 < expiry && expiry <= now + (Times.MAX_DAYS + 1) * Times.DAY,
        "it keeps nothing for more than " + Times.MAX_DAYS + " days, and its clock shows "
            + Times.show(now));
  }

  private Statement sign(Name name, long expiry, Optional<Statement.Response> response)
      throws IOException {
    return signatory.sign(new Statement.Subject(owner, name), expiry, response);
  }

  private static void refuseUnless(boolean condition, String reason) throws Refusal {
    if (!condition) {
      throw new Refusal(reason);
    }
  }
}
