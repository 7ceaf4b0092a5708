package dev.tagma.internal.archive.owner;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.provider.OwnerAccount;
import dev.tagma.internal.archive.provider.StatementSigner;
import dev.tagma.internal.archive.tree.LocalFileNode;
import dev.tagma.internal.archive.tree.SnapshotRestorer;
import dev.tagma.internal.archive.tree.SnapshotTaker;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.files.FileNode;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

/**
 * An archive for tests, whose providers are real accounts on real disks and are called without a
 * network. It is also the simulated clock that the owner and the providers share.
 */
public final class TestArchive implements Clock {
  public final Path folder;
  public final ArchiveKey key = new ArchiveKey(Bytes.utf8("a key that is the same in every run"));
  public final List<String> warnings = new CopyOnWriteArrayList<>();
  public final List<OwnerAccount> accounts = new ArrayList<>();

  /** The providers as the owner sees them, by index. A test may replace an element. */
  public final List<ProviderSet.Member> members = new ArrayList<>();

  /**
   * Runs whenever the owner pauses. A pause advances the simulated clock, and takes no real time.
   */
  public volatile Runnable onPause = () -> {};

  private final int need;
  private final AtomicLong millis =
      new AtomicLong(Instant.parse("2027-03-10T12:00:00Z").toEpochMilli());
  private int providersCreated;

  /** A replacement for some methods of a provider. */
  public interface CallOverride {
    Object call(Object[] arguments) throws IOException;
  }

  public TestArchive(Path folder, int providers, int need) throws IOException {
    this.folder = folder;
    this.need = need;
    for (int index = 0; index < providers; index++) {
      accounts.add(null);
      members.add(null);
      replaceWithEmpty(index);
    }
  }

  /** Replaces the provider at an index with an empty one that has a new signing key. */
  public void replaceWithEmpty(int index) throws IOException {
    Folders.delete(dataFolder(index));
    Bytes secret = signingSecret(providersCreated++);
    accounts.set(
        index,
        new OwnerAccount(
            key.ownerId(),
            List.of(dataFolder(index)),
            1L << 40,
            new StatementSigner(
                Files.createTempDirectory(folder, "signatory"),
                Ed25519Signatures.fastest().signer(secret),
                this),
            this));
    members.set(
        index,
        new ProviderSet.Member(
            "provider " + index,
            accounts.get(index),
            Optional.of(Ed25519Signatures.fastest().publicKey(secret))));
  }

  public static Bytes signingSecret(int provider) {
    return Digest.of(Bytes.utf8("provider " + provider)).toBytes();
  }

  /**
   * Replaces those methods of a provider whose names match the regular expression {@code methods}.
   */
  public void override(int index, String methods, CallOverride override) {
    ProviderSet.Member member = members.get(index);
    InvocationHandler handler = (proxy, method, arguments) -> {
      try {
        return method.getName().matches(methods)
            ? override.call(arguments)
            : method.invoke(member.provider(), arguments);
      } catch (InvocationTargetException e) {
        throw e.getCause();
      }
    };
    Provider changed = (Provider) Proxy.newProxyInstance(
        Provider.class.getClassLoader(), new Class<?>[] {Provider.class}, handler);
    members.set(index, new ProviderSet.Member(member.label(), changed, member.signingKey()));
  }

  /** Makes every call to a provider fail. */
  public void stop(int index) {
    override(index, ".*", arguments -> {
      throw new IOException("it is down");
    });
  }

  /** Undoes {@link #stop} and {@link #override} for a provider. */
  public void removeOverrides(int index) {
    members.set(
        index,
        new ProviderSet.Member(
            "provider " + index, accounts.get(index), members.get(index).signingKey()));
  }

  public Path dataFolder(int index) {
    return folder.resolve("provider-" + index);
  }

  /** Returns the files of a provider's shards, the largest first. */
  public List<Path> shards(int index) throws IOException {
    try (Stream<Path> files = Files.walk(dataFolder(index).resolve("shards"))) {
      return files
          .filter(Files::isRegularFile)
          .sorted(Comparator.comparingLong(file -> -file.toFile().length()))
          .toList();
    }
  }

  /** Advances the clock, and has every provider delete what has expired. */
  public void passDays(int days) throws IOException {
    millis.addAndGet(TimeUnit.DAYS.toMillis(days));
    for (OwnerAccount account : accounts) {
      account.deleteExpired(ArchiveTime.now(this));
    }
  }

  /** Returns the simulated time, and advances it by 1 ms so that no two readings are equal. */
  @Override
  public long wallMillis() {
    return millis.incrementAndGet();
  }

  @Override
  public long elapsedMillis() {
    return millis.get();
  }

  private void pause(long duration) {
    millis.addAndGet(duration);
    onPause.run();
  }

  public ProviderSet newProviderSet() {
    return new ProviderSet(key, List.copyOf(members), need, this, this::pause, warnings::add);
  }

  /**
   * Returns a catalog with no cached records, as an owner has who kept only the key and the list of
   * providers.
   */
  public SnapshotCatalog newCatalog(ProviderSet providers) throws IOException {
    return new SnapshotCatalog(providers, Files.createTempDirectory(folder, "owner"));
  }

  public List<SnapshotCatalog.Snapshot> list() throws IOException {
    return newCatalog(newProviderSet()).list();
  }

  public ScratchSpace newScratch() throws IOException {
    return new ScratchSpace(folder);
  }

  /**
   * Takes a snapshot of a folder that is kept for {@code days}, and returns how many bytes were
   * sent.
   */
  public long snapshot(Path tree, int days) throws IOException {
    ProviderSet providers = newProviderSet();
    take(providers, LocalFileNode.root(tree, unused -> false), days);
    return providers.sentBytes();
  }

  /** Takes a snapshot that is kept for {@code days}, even if the tree is empty. */
  public SnapshotTaker.Result take(ProviderSet providers, FileNode root, int days)
      throws IOException {
    return take(providers, root, days, false, true);
  }

  public SnapshotTaker.Result take(
      ProviderSet providers, FileNode root, int days, boolean isFull, boolean allowsEmpty)
      throws IOException {
    try (ScratchSpace scratch = newScratch()) {
      return SnapshotTaker.take(
          providers,
          newCatalog(providers),
          scratch,
          new SnapshotTaker.Options(
              "tree", root, (now, earlier) -> now + days * ArchiveTime.DAY, isFull, allowsEmpty),
          bytes -> {});
    }
  }

  /** Restores a snapshot into {@code target}, and returns how many files could not be restored. */
  public long restore(String snapshot, Path target) throws IOException {
    ProviderSet providers = newProviderSet();
    try (ScratchSpace scratch = newScratch()) {
      return SnapshotRestorer.restore(
          providers, scratch, newCatalog(providers).find(snapshot).record(), target, bytes -> {});
    }
  }

  /** Restores a snapshot into a new folder, asserts that no file failed, and returns the folder. */
  public Path restore(String snapshot) throws IOException {
    Path target = Files.createTempDirectory(folder, "restored");
    assertThat(restore(snapshot, target)).as("%s", warnings).isZero();
    return target;
  }

  public Audit.Report audit(double percent, boolean withRepair, long seed) throws IOException {
    ProviderSet providers = newProviderSet();
    try (ScratchSpace scratch = newScratch()) {
      return new Audit(providers, scratch, new SplittableRandom(seed), withRepair)
          .run(list(), percent, done -> {});
    }
  }
}
