package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.ClusterCreator;
import dev.tagma.internal.server.ClusterPlan;
import dev.tagma.internal.server.ReplicaFolder;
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

/** The counters of a cluster whose replicas do not run. Replica 0 reaches its own by a relay. */
final class CounterRig implements AutoCloseable {
  static final ReplicaId OWNER = new ReplicaId(0);

  /** A back end in one of its forms. */
  enum Kind {
    NONSECURE_HMAC(UsigBackend.NONSECURE, UsigForm.HMAC),
    NONSECURE_SIGNATURE(UsigBackend.NONSECURE, UsigForm.SIGNATURE),
    DAEMON_HMAC(UsigBackend.DAEMON, UsigForm.HMAC),
    DAEMON_SIGNATURE(UsigBackend.DAEMON, UsigForm.SIGNATURE),
    XEN(UsigBackend.XEN, UsigForm.HMAC),
    TPM12(UsigBackend.TPM12, UsigForm.SIGNATURE),
    TPM2(UsigBackend.TPM2, UsigForm.SIGNATURE);

    final UsigBackend backend;
    final UsigForm form;

    Kind(UsigBackend backend, UsigForm form) {
      this.backend = backend;
      this.form = form;
    }
  }

  final Cluster cluster;
  final Relay relay;

  private final Shell shell;
  private final Path folder;
  private final Map<Integer, Process> counters = new HashMap<>();
  private final List<RemoteUsig> connections = new ArrayList<>();

  CounterRig(Shell shell, Path parent, Kind kind) throws IOException {
    this.shell = shell;
    shell.requireFor(kind.backend);
    folder = parent.resolve("c");
    cluster = ClusterCreator.create(
        folder,
        ClusterPlan.local(
            ProtocolKind.MINBFT,
            1,
            "kv",
            kind.backend.isTpm()
                ? new EmulatedTpms(kind.backend)
                : new UsigKeys(kind.backend, kind.form),
            Durability.SYNC));
    Files.createDirectories(file(0, ""));
    relay = Relay.toCounter(file(0, CounterServer.SOCKET), socket(0));
    if (kind == Kind.XEN) {
      relay.keepTails();
      for (ReplicaId id : cluster.replicas()) {
        Path settings = ReplicaFolder.in(folder, id).resolve("replica.yaml");
        Files.writeString(
            settings,
            Files.readString(settings).replace("/run/tagma-usig", "../usig-" + id.index()));
      }
    }
  }

  static Digest message(String text) {
    return Digest.of(Bytes.utf8(text));
  }

  Path file(int counter, String name) {
    return CounterFolder.in(folder, new ReplicaId(counter)).resolve(name);
  }

  /** Returns where a counter itself listens. */
  Path socket(int counter) {
    return file(counter, counter == OWNER.index() ? "behind-relay" : CounterServer.SOCKET);
  }

  /** Starts a counter, and does not wait until it listens. */
  void start(int counter) throws IOException {
    counters.put(
        counter,
        shell
            .builder(
                Shell.TAGMA.toString(),
                "usig",
                file(counter, "").toString(),
                "--socket",
                socket(counter).toString())
            .redirectError(Redirect.appendTo(file(counter, "usig.log").toFile()))
            .start());
  }

  Process process() {
    return counters.get(OWNER.index());
  }

  /** Returns a replica's way to its counter, which it starts if that has never run. */
  Usig open(int replica) throws IOException {
    return open(replica, cluster);
  }

  /** Does the same for a replica that takes itself for a member of some cluster. */
  Usig open(int replica, Cluster believed) throws IOException {
    ReplicaId id = new ReplicaId(replica);
    ReplicaFolder own = ReplicaFolder.read(ReplicaFolder.in(folder, id));
    if (own.settings().usig().backend() == UsigBackend.NONSECURE) {
      Bytes secret = UsigKeys.read(new KeyFolder(own.path()), believed, id);
      return new NonsecureUsig(believed, id, Ed25519Signatures.fastest(), secret, 0);
    }
    if (!counters.containsKey(replica)) {
      start(replica);
    }
    RemoteUsig usig = own.settings().usig().connect(own.path(), believed, id);
    connections.add(usig);
    // As a replica does first. It waits for a counter that is still starting.
    usig.counter();
    return usig;
  }

  /** Has the counter of replica 0 meet a fault when it next enters a system call. */
  void inject(String call, String fault) throws IOException {
    shell.require("strace", "strace");
    Process tracer = shell
        .builder(
            "strace",
            "--follow-forks",
            "--output=/dev/null",
            "--trace=" + call,
            "--inject=" + call + ":" + fault,
            "--attach=" + process().pid())
        .start();
    Prerequisite.assume(
        String.valueOf(tracer.errorReader(UTF_8).readLine()).contains("attached"),
        "this test must be allowed to trace a process, as root is");
  }

  static void kill(Process process) {
    process.destroyForcibly().onExit().join();
  }

  @Override
  public void close() throws IOException {
    connections.forEach(RemoteUsig::close);
    relay.close();
    counters.values().forEach(Process::destroy);
    counters.values().forEach(counter -> counter.onExit().join());
  }
}
