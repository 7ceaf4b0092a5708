package dev.tagma.internal.server;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.lifecycle.LifecycleState;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.stage.ServiceThread;
import dev.tagma.internal.stage.StageExecutor;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.usig.RemoteUsig;
import dev.tagma.internal.usig.Usig;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The threads, connections and other resources of one {@link LifecycleState}, which are closed
 * together.
 */
abstract class ReplicaMode {
  final ReplicaFolder folder;

  private final Consumer<Throwable> onFailure;
  private final StageExecutor stages;

  /** The open resources, newest first, which is the order in which they are closed. */
  private final Deque<AutoCloseable> resources = new ArrayDeque<>();

  private final AtomicBoolean failed = new AtomicBoolean();
  private volatile @Nullable RemoteUsig remoteUsig;

  /**
   * Creates a mode that is not open yet. If one of its stages fails, all of them stop, and
   * {@code onFailure} gets the cause.
   */
  ReplicaMode(ReplicaFolder folder, Consumer<Throwable> onFailure) {
    this.folder = folder;
    this.onFailure = onFailure;
    stages = new StageExecutor("tagma-" + folder.id().index() + "-stage", stackBytes(), this::fail);
  }

  /**
   * Closes all resources, newest first. If closing one fails, {@code onError} gets the exception,
   * and the rest are still closed.
   */
  final void close(Consumer<Exception> onError) {
    while (!resources.isEmpty()) {
      try {
        resources.remove().close();
      } catch (Exception e) {
        onError.accept(e);
      }
    }
  }

  /** Registers a resource to be closed with this mode, and returns it. */
  final <T extends AutoCloseable> T own(T resource) {
    resources.addFirst(resource);
    return resource;
  }

  final long stackBytes() {
    return ServiceThread.stackBytes(folder.cluster().rules().budget());
  }

  final StageExecutor.ThreadedStage newStage(String name) {
    return stages.newStage(name);
  }

  final void startStages() {
    startStages(() -> {});
  }

  /**
   * Starts the stages, and has them stopped when this mode closes. Stopping also closes the
   * connection to the trusted counter, which wakes any stage that is waiting for the counter.
   *
   * @param endCalls is run during the stop, to end any call to the service that a stage is still in
   */
  final void startStages(Runnable endCalls) {
    own(() -> {
      stages.stop();
      endCalls.run();
      Optional.ofNullable(remoteUsig).ifPresent(RemoteUsig::close);
      stages.join();
    });
    stages.start();
  }

  final void listen(Transport transport, Receiver receiver) {
    listen(transport, folder.listenAddress(), receiver);
  }

  final void listen(Transport transport, Address address, Receiver receiver) {
    try {
      transport.listen(address, receiver);
    } catch (IOException e) {
      throw new FatalException(
          "%s cannot listen on %s: %s. Free the port, or change the address in every copy of %s"
              .formatted(folder.id(), address, Text.reason(e), ClusterFile.NAME),
          e);
    }
  }

  /**
   * Opens the trusted counter that the epoch pins for this replica.
   *
   * @param certified the last counter value that the log shows as certified
   */
  final Usig openUsig(long certified) {
    Usig usig = folder.openUsig(certified);
    if (usig instanceof RemoteUsig remote) {
      remoteUsig = own(remote);
    }
    return usig;
  }

  final ToClient.UsigState usigState() {
    RemoteUsig usig = remoteUsig;
    return usig == null
        ? ToClient.UsigState.NONE
        : new ToClient.UsigState(usig.protectsAgainstIntruder(), usig.isUnreachable());
  }

  final boolean hasFailed() {
    return failed.get();
  }

  void fail(Throwable cause) {
    // This mode closes the counter's connection itself when it stops, so that is not a failure.
    if (cause instanceof RemoteUsig.ClosedException) {
      return;
    }
    failed.set(true);
    onFailure.accept(cause);
  }
}
