package dev.tagma.internal.archive.owner;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.Times;
import dev.tagma.internal.archive.provider.Account;
import dev.tagma.internal.archive.provider.Signatory;
import dev.tagma.internal.archive.tree.LocalNode;
import dev.tagma.internal.archive.tree.Restorer;
import dev.tagma.internal.archive.tree.SnapshotTaker;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.files.FileNode;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Folders;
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
 * An archive whose providers are real accounts on real disks, called without a network, under one
 * clock.
 */
public final class TestArchive implements Clock {
  public final Path folder;
  public final ArchiveKey key = new ArchiveKey(Bytes.utf8("a key that is the same in every run"));
  public final List<String> warnings = new CopyOnWriteArrayList<>();
  public final List<Account> accounts = new ArrayList<>();

  /** What the owner reaches in each place. A test may put another there. */
  public final List<Panel.Member> members = new ArrayList<>();

  /** Is run whenever the owner pauses, which takes no real time. */
  public volatile Runnable onPause = () -> {};

  private final int need;
  private final AtomicLong millis =
      new AtomicLong(Instant.parse("2027-03-10T12:00:00Z").toEpochMilli());
  private int made;

  /** Takes the place of one kind of call to a provider. */
  public interface Behaviour {
    Object call(Object[] arguments) throws IOException;
  }

  public TestArchive(Path folder, int providers, int need) throws IOException {
    this.folder = folder;
    this.need = need;
    for (int index = 0; index < providers; index++) {
      accounts.add(null);
      members.add(null);
      replace(index);
    }
  }

  /** Puts a new and empty provider in a place. */
  public void replace(int index) throws IOException {
    Folders.delete(data(index));
    Bytes secret = secret(made++);
    accounts.set(
        index,
        new Account(
            key.owner(),
            List.of(data(index)),
            1L << 40,
            new Signatory(
                Files.createTempDirectory(folder, "signatory"),
                Ed25519Signatures.fastest().signer(secret),
                this),
            this));
    members.set(
        index,
        new Panel.Member(
            "provider " + index,
            accounts.get(index),
            Optional.of(Ed25519Signatures.fastest().publicKey(secret))));
  }

  public static Bytes secret(int provider) {
    return Digest.of(Bytes.utf8("provider " + provider)).toBytes();
  }

  /** Has the methods of a provider that match a pattern do something else. */
  public void override(int index, String methods, Behaviour override) {
    Panel.Member member = members.get(index);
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
    members.set(index, new Panel.Member(member.label(), changed, member.signingKey()));
  }

  public void stop(int index) {
    override(index, ".*", arguments -> {
      throw new IOException("it is down");
    });
  }

  public void heal(int index) {
    members.set(
        index,
        new Panel.Member(
            "provider " + index, accounts.get(index), members.get(index).signingKey()));
  }

  public Path data(int index) {
    return folder.resolve("provider-" + index);
  }

  /** Returns the files of a provider's shards, the largest first. */
  public List<Path> shards(int index) throws IOException {
    try (Stream<Path> files = Files.walk(data(index).resolve("shards"))) {
      return files
          .filter(Files::isRegularFile)
          .sorted(Comparator.comparingLong(file -> -file.toFile().length()))
          .toList();
    }
  }

  public void passDays(int days) throws IOException {
    millis.addAndGet(TimeUnit.DAYS.toMillis(days));
    for (Account account : accounts) {
      account.collect(Times.now(this));
    }
  }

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

  public Panel panel() {
    return new Panel(key, List.copyOf(members), need, this, this::pause, warnings::add);
  }

  /** Returns the snapshots as an owner sees them who has nothing but the key. */
  public Snapshots snapshots(Panel panel) throws IOException {
    return new Snapshots(panel, Files.createTempDirectory(folder, "owner"));
  }

  public List<Snapshots.Snapshot> list() throws IOException {
    return snapshots(panel()).list();
  }

  public Scratch scratch() throws IOException {
    return new Scratch(folder);
  }

  /** Takes a snapshot of a folder, and returns the bytes that were sent. */
  public long snapshot(Path tree, int days) throws IOException {
    Panel panel = panel();
    take(panel, LocalNode.root(tree, unused -> false), days);
    return panel.sentBytes();
  }

  /** Takes one even of a tree that is empty. */
  public SnapshotTaker.Result take(Panel panel, FileNode root, int days) throws IOException {
    return take(panel, root, days, false, true);
  }

  public SnapshotTaker.Result take(
      Panel panel, FileNode root, int days, boolean isFull, boolean allowsEmpty)
      throws IOException {
    try (Scratch scratch = scratch()) {
      return SnapshotTaker.take(
          panel,
          snapshots(panel),
          scratch,
          new SnapshotTaker.Order(
              "tree", root, (now, earlier) -> now + days * Times.DAY, isFull, allowsEmpty),
          bytes -> {});
    }
  }

  /** Returns how many files it could not restore. */
  public long restore(String snapshot, Path target) throws IOException {
    Panel panel = panel();
    try (Scratch scratch = scratch()) {
      return Restorer.restore(
          panel, scratch, snapshots(panel).find(snapshot).record(), target, bytes -> {});
    }
  }

  public Path restore(String snapshot) throws IOException {
    Path target = Files.createTempDirectory(folder, "restored");
    assertThat(restore(snapshot, target)).as("%s", warnings).isZero();
    return target;
  }

  public Audit.Report audit(double percent, boolean mends, long seed) throws IOException {
    Panel panel = panel();
    try (Scratch scratch = scratch()) {
      return new Audit(panel, scratch, new SplittableRandom(seed), mends)
          .run(list(), percent, done -> {});
    }
  }
}
