package dev.tagma.internal.server;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.log.FileDisk;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.stage.Halt;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.stage.ThreadStage;
import dev.tagma.internal.state.RocksStore;
import dev.tagma.internal.usig.NonsecureUsig;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Spelling;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A running replica: the pipeline on threads, with its port, its log and its store. */
public final class ReplicaServer implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ReplicaServer.class);
  private static final Path BOOT_ID = Path.of("/proc/sys/kernel/random/boot_id");

  private final ReplicaFolder folder;
  private final List<ThreadStage> stages = new ArrayList<>();

  /** What is open, in the order in which it is to be closed. */
  private final Deque<AutoCloseable> resources = new ArrayDeque<>();

  private final AtomicReference<@Nullable Halt> failure = new AtomicReference<>();
  private final CompletableFuture<@Nullable Void> stopped = new CompletableFuture<>();

  private ReplicaServer(ReplicaFolder folder) {
    this.folder = folder;
  }

  /** What is done once a replica has its data folder to itself. */
  public interface Locked {
    void run() throws IOException;
  }

  /** Starts a replica, and returns once it listens. */
  public static ReplicaServer start(ReplicaFolder folder, Service service, Locked locked) {
    ReplicaServer server = new ReplicaServer(folder);
    try {
      server.open(service, locked);
      return server;
    } catch (IOException e) {
      server.close();
      throw new Halt(folder.id() + " cannot start: " + Text.reason(e), e);
    } catch (RuntimeException | Error e) {
      server.close();
      throw e;
    }
  }

  /**
   * Returns a future that completes when the replica has stopped, with a {@link Halt} if it failed.
   */
  public CompletableFuture<@Nullable Void> stopped() {
    return stopped.copy();
  }

  @Override
  public synchronized void close() {
    boolean interrupted = Thread.interrupted();
    while (!resources.isEmpty()) {
      try {
        resources.remove().close();
      } catch (Exception e) {
        failure.compareAndSet(
            null, new Halt(folder.id() + " did not stop cleanly: " + Text.reason(e), e));
      }
    }
    Halt cause = failure.get();
    if (cause == null) {
      stopped.complete(null);
    } else {
      stopped.completeExceptionally(cause);
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private synchronized void open(Service service, Locked locked) throws IOException {
    Cluster cluster = folder.cluster();
    KeyFolder keys = new KeyFolder(folder.path());
    Keyring keyring = keys.keyring(cluster, folder.id());
    TlsKey tls = keys.tls(cluster, folder.id());
    Bytes usigKey = UsigKeys.read(keys, cluster, folder.id());
    Protocol.Factory protocol = Protocols.find(cluster.protocol());
    if (!Files.isDirectory(folder.log())) {
      throw Log.lost("the log in " + folder.log() + " is missing");
    }
    DataLock lock = own(DataLock.acquire(folder.data()));
    locked.run();
    int cores = Runtime.getRuntime().availableProcessors();
    Environment environment = new Environment(
        Clock.SYSTEM,
        this::newStage,
        Math.max(1, Math.min(cores / 2, 8)),
        new FileDisk(folder.log()),
        new Log.Settings(
            Replica.logOwner(cluster, folder.id()),
            folder.durability(),
            bootId(),
            Log.SEGMENT_BYTES),
        own(new RocksStore(folder.state())),
        certified -> new NonsecureUsig(
            cluster, folder.id(), Ed25519Signatures.fastest(), usigKey, certified),
        () -> KeyFolder.random(Batch.SEED_BYTES));
    Replica replica = Replica.open(folder.id(), keyring, protocol, service, environment);
    resources.addFirst(() -> replica.close(failure.get() == null));
    resources.addFirst(this::stopStages);
    Transport transport =
        own(new Transport(cluster, folder.id(), tls, Math.max(1, Math.min(cores / 4, 4))));
    try {
      transport.listen(folder.listen(), replica.receiver());
    } catch (IOException e) {
      throw new Halt(
          "%s cannot listen on %s: %s. Free the port, or change the address in every copy of %s"
              .formatted(folder.id(), folder.listen(), Text.reason(e), ClusterFile.NAME),
          e);
    }
    stages.forEach(ThreadStage::start);
    transport.dial(replica.receiver());
    transport.repeat(Protocol.TICK_MILLIS, replica::tick);

    lock.announceListening();
    LOG.info(
        "{} listens on {}: {}, f={}, durability {}, usig {}",
        folder.id(),
        folder.listen(),
        Spelling.of(cluster.protocol()),
        cluster.f(),
        Spelling.of(folder.durability()),
        Spelling.of(folder.usig()));
  }

  private Stage newStage(String name) {
    ThreadStage stage = new ThreadStage("tagma-" + folder.id().index() + "-" + name, this::fail);
    stages.add(stage);
    return stage;
  }

  private void stopStages() {
    stages.forEach(ThreadStage::stop);
    stages.forEach(ThreadStage::join);
  }

  private void fail(Throwable cause) {
    Halt halt = new Halt(
        folder.id() + " stopped: " + (cause instanceof Halt ? cause.getMessage() : cause), cause);
    if (failure.compareAndSet(null, halt)) {
      stages.forEach(ThreadStage::stop);
      // A halt explains itself. Anything else is a bug, whose trace is needed.
      LOG.error("{}", halt.getMessage(), cause instanceof Halt ? cause.getCause() : cause);
      new Thread(this::close, "tagma-" + folder.id().index() + "-stop").start();
    }
  }

  private <T extends AutoCloseable> T own(T resource) {
    resources.addFirst(resource);
    return resource;
  }

  private String bootId() throws IOException {
    if (Files.exists(BOOT_ID)) {
      return Files.readString(BOOT_ID).strip();
    }
    if (folder.durability() == Durability.OS) {
      throw new ConfigException(
          "'durability: os' needs Linux, whose boot id shows a reboot; use 'durability: sync'");
    }
    return "";
  }
}
