package dev.tagma.internal.server;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.stage.Crew;
import dev.tagma.internal.stage.ServiceThread;
import dev.tagma.internal.usig.RemoteUsig;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Text;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** What a replica's process does for one epoch, with the threads and all else that it has open. */
abstract class Role {
  final ReplicaFolder folder;

  private final Consumer<Throwable> onFailure;
  private final Crew crew;

  /** What is open, in the order in which it is to be closed. */
  private final Deque<AutoCloseable> resources = new ArrayDeque<>();

  private final AtomicBoolean failed = new AtomicBoolean();
  private volatile @Nullable RemoteUsig remoteUsig;

  /**
   * Makes one that is not open. A stage that fails stops all the others, and tells
   * {@code onFailure}.
   */
  Role(ReplicaFolder folder, Consumer<Throwable> onFailure) {
    this.folder = folder;
    this.onFailure = onFailure;
    crew = new Crew("tagma-" + folder.id().index() + "-stage", stackBytes(), this::fail);
  }

  /** Closes all that is open, whatever fails. */
  final void close(Consumer<Exception> onError) {
    while (!resources.isEmpty()) {
      try {
        resources.remove().close();
      } catch (Exception e) {
        onError.accept(e);
      }
    }
  }

  final <T extends AutoCloseable> T own(T resource) {
    resources.addFirst(resource);
    return resource;
  }

  final long stackBytes() {
    return ServiceThread.stackBytes(folder.cluster().rules().budget());
  }

  final Crew.Station newStage() {
    return crew.newStage();
  }

  final void startStages() {
    startStages(() -> {});
  }

  /**
   * Starts the stages. When they are stopped, one may be waiting for the counter, and is woken.
   *
   * @param endCalls ends a call of the service that a stage may be in then
   */
  final void startStages(Runnable endCalls) {
    own(() -> {
      crew.stop();
      endCalls.run();
      Optional.ofNullable(remoteUsig).ifPresent(RemoteUsig::close);
      crew.join();
    });
    crew.start();
  }

  final void listen(Transport transport, Receiver receiver) {
    listen(transport, folder.listen(), receiver);
  }

  final void listen(Transport transport, Address address, Receiver receiver) {
    try {
      transport.listen(address, receiver);
    } catch (IOException e) {
      throw new Halt(
          "%s cannot listen on %s: %s. Free the port, or change the address in every copy of %s"
              .formatted(folder.id(), address, Text.reason(e), ClusterFile.NAME),
          e);
    }
  }

  /** Opens the counter that the epoch pins, given the last value that the log shows certified. */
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
        : new ToClient.UsigState(usig.protects(), usig.isAway());
  }

  final boolean hasFailed() {
    return failed.get();
  }

  void fail(Throwable cause) {
    if (cause instanceof RemoteUsig.Closed) {
      return;
    }
    failed.set(true);
    onFailure.accept(cause);
  }
}
