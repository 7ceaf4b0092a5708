package dev.tagma.internal.server;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.log.FileDisk;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.message.ToClient;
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
import dev.tagma.internal.usig.RemoteUsig;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A replica's stages on threads, with its port, its log and its store. */
final class Pipeline {
  private static final Path BOOT_ID = Path.of("/proc/sys/kernel/random/boot_id");

  private final ReplicaFolder folder;
  private final Consumer<Throwable> onFailure;
  private final List<ThreadStage> stages = new ArrayList<>();

  /** What is open, in the order in which it is to be closed. */
  private final Deque<AutoCloseable> resources = new ArrayDeque<>();

  private final AtomicBoolean failed = new AtomicBoolean();
  private volatile @Nullable RemoteUsig remoteUsig;

  /**
   * Makes one that is not open. A stage that fails stops all the others, and tells
   * {@code onFailure}.
   */
  Pipeline(ReplicaFolder folder, Consumer<Throwable> onFailure) {
    this.folder = folder;
    this.onFailure = onFailure;
  }

  /** A replica's secret keys. That of the USIG is empty unless the counter is nonsecure. */
  record Keys(Keyring keyring, TlsKey tls, Bytes usig) {
    static Keys read(ReplicaFolder folder) {
      KeyFolder keys = new KeyFolder(folder.path());
      return new Keys(
          keys.keyring(folder.cluster(), folder.id()),
          keys.tls(folder.cluster(), folder.id()),
          folder.usig().backend() == UsigBackend.NONSECURE
              ? UsigKeys.read(keys, folder.cluster(), folder.id())
              : Bytes.EMPTY);
    }
  }

  /** Recovers the replica, and returns once it listens. */
  void open(Keys keys, Service service) throws IOException {
    Cluster cluster = folder.cluster();
    int cores = Runtime.getRuntime().availableProcessors();
    Environment environment = new Environment(
        Clock.SYSTEM,
        folder.timeoutMillis(),
        this::newStage,
        Math.max(1, Math.min(cores / 2, 8)),
        new FileDisk(folder.log()),
        new Log.Settings(
            Replica.logOwner(cluster, folder.id()),
            folder.durability(),
            bootId(),
            Log.SEGMENT_BYTES),
        own(new RocksStore(folder.state())),
        certified -> openUsig(keys, certified),
        this::usigState,
        () -> KeyFolder.random(Batch.SEED_BYTES));
    Replica replica = Replica.open(
        folder.id(), keys.keyring(), Protocols.find(cluster.protocol()), service, environment);
    resources.addFirst(() -> replica.close(!failed.get()));
    resources.addFirst(this::stopStages);

    Transport transport =
        own(new Transport(cluster, folder.id(), keys.tls(), Math.max(1, Math.min(cores / 4, 4))));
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
  }

  /** Closes all that is open, whatever fails. */
  void close(Consumer<Exception> onError) {
    while (!resources.isEmpty()) {
      try {
        resources.remove().close();
      } catch (Exception e) {
        onError.accept(e);
      }
    }
  }

  private Usig openUsig(Keys keys, long certified) {
    if (folder.usig().backend() == UsigBackend.NONSECURE) {
      return new NonsecureUsig(
          folder.cluster(), folder.id(), Ed25519Signatures.fastest(), keys.usig(), certified);
    }
    RemoteUsig usig = own(folder.usig().connect(folder.cluster(), folder.id()));
    remoteUsig = usig;
    return usig;
  }

  private ToClient.UsigState usigState() {
    RemoteUsig usig = remoteUsig;
    return usig == null
        ? ToClient.UsigState.NONE
        : new ToClient.UsigState(usig.protects(), usig.isAway());
  }

  private Stage newStage(String name) {
    ThreadStage stage = new ThreadStage("tagma-" + folder.id().index() + "-" + name, this::fail);
    stages.add(stage);
    return stage;
  }

  private void stopStages() {
    stages.forEach(ThreadStage::stop);
    // A stage may be waiting for a counter that is away.
    if (remoteUsig != null) {
      remoteUsig.close();
    }
    stages.forEach(ThreadStage::join);
  }

  private void fail(Throwable cause) {
    if (cause instanceof RemoteUsig.Closed) {
      return;
    }
    failed.set(true);
    stages.forEach(ThreadStage::stop);
    onFailure.accept(cause);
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
