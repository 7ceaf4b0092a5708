package dev.tagma.internal.system.counter;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.setup.ClusterCreator;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.testing.Prerequisite;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.NonsecureUsig;
import dev.tagma.internal.usig.RemoteUsig;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.usig.daemon.CounterServer;
import dev.tagma.internal.usig.tpm.EmulatedTpms;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A test fixture with the trusted counters of a MinBFT cluster whose replicas do not run. A test
 * calls the counters as the replicas would. The calls of replica 0 pass through a
 * {@link UnixSocketRelay}, where the test can observe or interrupt them.
 */
public final class TrustedCounterFixture implements AutoCloseable {
  /** The replica whose counter is under test. */
  static final ReplicaId REPLICA_0 = new ReplicaId(0);

  /**
   * A combination of a counter's back end and the form of its certificates, which is HMAC or
   * signature.
   */
  enum Variant {
    NONSECURE_HMAC(UsigBackend.NONSECURE, UsigForm.HMAC),
    NONSECURE_SIGNATURE(UsigBackend.NONSECURE, UsigForm.SIGNATURE),
    DAEMON_HMAC(UsigBackend.DAEMON, UsigForm.HMAC),
    DAEMON_SIGNATURE(UsigBackend.DAEMON, UsigForm.SIGNATURE),
    XEN(UsigBackend.XEN, UsigForm.HMAC),
    TPM12(UsigBackend.TPM12, UsigForm.SIGNATURE),
    TPM2(UsigBackend.TPM2, UsigForm.SIGNATURE);

    final UsigBackend backend;
    final UsigForm form;

    Variant(UsigBackend backend, UsigForm form) {
      this.backend = backend;
      this.form = form;
    }
  }

  final ClusterConfig cluster;
  final UnixSocketRelay relay;

  private final Shell shell;
  private final Path folder;
  /** The latest process of each counter that has been started, by replica id. */
  private final Map<Integer, Process> counters = new HashMap<>();

  private final List<RemoteUsig> connections = new ArrayList<>();

  TrustedCounterFixture(Shell shell, Path parent, Variant variant) throws IOException {
    this.shell = shell;
    shell.requireToolsFor(variant.backend);
    folder = parent.resolve("c");
    cluster = ClusterCreator.create(
        folder,
        ClusterPlan.local(
            ProtocolKind.MINBFT,
            1,
            "kv",
            variant.backend.isTpm()
                ? new EmulatedTpms(variant.backend)
                : new UsigKeys(variant.backend, variant.form),
            Durability.SYNC));
    Files.createDirectories(file(0, ""));
    relay = UnixSocketRelay.toCounter(file(0, CounterServer.SOCKET), socket(0));
    if (variant == Variant.XEN) {
      relay.sendStaleBytesOnConnect();
      for (ReplicaId id : cluster.replicas()) {
        Path settings = ReplicaFolder.in(folder, id).resolve("replica.yaml");
        Files.writeString(
            settings,
            Files.readString(settings).replace("/run/tagma-usig", "../usig-" + id.index()));
      }
    }
  }

  static Digest digestOf(String text) {
    return Digest.of(Bytes.utf8(text));
  }

  /** Returns the path of a file in the folder of a replica's counter. */
  Path file(int replica, String name) {
    return CounterFolder.in(folder, new ReplicaId(replica)).resolve(name);
  }

  /**
   * Returns the socket on which a counter's process listens. For replica 0 this is not the usual
   * socket, because the relay listens there.
   */
  Path socket(int replica) {
    return file(replica, replica == REPLICA_0.index() ? "behind-relay" : CounterServer.SOCKET);
  }

  /** Starts the process of a replica's counter, and returns without waiting until it listens. */
  void start(int replica) throws IOException {
    counters.put(
        replica,
        shell
            .processBuilder(
                Shell.TAGMA.toString(),
                "usig",
                file(replica, "").toString(),
                "--socket",
                socket(replica).toString())
            .redirectError(Redirect.appendTo(file(replica, "usig.log").toFile()))
            .start());
  }

  /** Returns the process of the counter of replica 0. */
  Process counterProcess() {
    return counters.get(REPLICA_0.index());
  }

  /**
   * Returns a new connection from a replica to its counter. It first starts the counter's process,
   * unless that has been started before.
   */
  Usig open(int replica) throws IOException {
    return open(replica, cluster);
  }

  /**
   * Returns a new connection to its counter from a replica that uses the given configuration, which
   * may belong to another cluster. It first starts the counter's process, unless that has been
   * started before.
   */
  Usig open(int replica, ClusterConfig config) throws IOException {
    ReplicaId id = new ReplicaId(replica);
    ReplicaFolder replicaFolder = ReplicaFolder.read(ReplicaFolder.in(folder, id));
    if (replicaFolder.settings().usig().backend() == UsigBackend.NONSECURE) {
      Bytes secret = UsigKeys.readNonsecureKey(new KeyFolder(replicaFolder.path()), config, id);
      return new NonsecureUsig(config, id, Ed25519Signatures.fastest(), secret, 0);
    }
    if (!counters.containsKey(replica)) {
      start(replica);
    }
    RemoteUsig usig = replicaFolder.settings().usig().connect(replicaFolder.path(), config, id);
    connections.add(usig);
    // A replica also asks for the counter's value first. The call waits for a counter that is still
    // starting.
    usig.counter();
    return usig;
  }

  /**
   * Attaches strace to the counter of replica 0, to inject a fault when the counter next enters a
   * system call. The fault is in strace's syntax, such as {@code signal=KILL} or {@code error=EIO}.
   */
  void injectFault(String systemCall, String fault) throws IOException {
    shell.requireTool("strace", "strace");
    Process tracer = shell
        .processBuilder(
            "strace",
            "--follow-forks",
            "--output=/dev/null",
            "--trace=" + systemCall,
            "--inject=" + systemCall + ":" + fault,
            "--attach=" + counterProcess().pid())
        .start();
    Prerequisite.assume(
        String.valueOf(tracer.errorReader(UTF_8).readLine()).contains("attached"),
        "this test must be allowed to trace a process, as root is");
  }

  public static void killAndWait(Process process) {
    process.destroyForcibly().onExit().join();
  }

  @Override
  public void close() throws IOException {
    connections.forEach(RemoteUsig::close);
    relay.close();
    counters.values().forEach(Process::destroy);
    counters.values().forEach(process -> process.onExit().join());
  }
}
