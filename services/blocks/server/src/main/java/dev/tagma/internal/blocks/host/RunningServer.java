package dev.tagma.internal.blocks.host;

import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.server.BlockServer;
import dev.tagma.internal.blocks.server.Desk;
import dev.tagma.internal.blocks.server.Seals;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.net.FixedTransport;
import dev.tagma.internal.stage.Crew;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.DataLock;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Server;
import dev.tagma.internal.util.Text;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One block server, with a thread for the network and one for the rest. */
public final class RunningServer implements Server {
  private static final Logger LOG = LoggerFactory.getLogger(RunningServer.class);

  private final ServerFolder folder;
  private final OpenShelf data;
  private final FixedTransport transport;
  private final Crew crew = new Crew("tagma-blocks", this::failed);
  private final CompletableFuture<@Nullable Void> stopped = new CompletableFuture<>();

  private RunningServer(ServerFolder folder, OpenShelf data, FixedTransport transport) {
    this.folder = folder;
    this.data = data;
    this.transport = transport;
  }

  /**
   * Returns a server that listens.
   *
   * @throws IOException if its folder or its port cannot be used
   */
  public static RunningServer start(ServerFolder folder, DataLock.Claim claim) throws IOException {
    Seals seals = AgreementKey.seals(new KeyFolder(folder.path()), folder.config(), folder.id());
    FixedTransport transport = folder.config().transport(folder.path(), folder.id());
    RunningServer server;
    try {
      server = new RunningServer(folder, new OpenShelf(folder, false), transport);
    } catch (IOException | RuntimeException e) {
      transport.close();
      throw e;
    }
    try {
      claim.record();
      server.listen(new BlockServer(
          folder.id().index(), folder.rules(), seals, server.data.shelf, Clock.SYSTEM));
      return server;
    } catch (IOException | RuntimeException e) {
      server.close();
      throw e;
    }
  }

  @Override
  public CompletableFuture<@Nullable Void> stopped() {
    return stopped.copy();
  }

  @Override
  public synchronized void close() {
    transport.close();
    crew.stop();
    crew.join();
    try {
      data.close();
    } catch (IOException e) {
      LOG.warn("{} was not closed cleanly, which loses nothing: {}", folder.path(), Text.reason(e));
    }
    stopped.complete(null);
  }

  private void listen(Desk.Clerk clerk) throws IOException {
    Reply.Condition condition = data.shelf.condition();
    transport.listen(folder.listen(), new Desk(crew.newStage(), clerk));
    crew.start();
    LOG.info(
        "{} listens on {}, with {} fragments", folder.id(), folder.listen(), condition.fragments());
    if (condition.rebuilding()) {
      LOG.warn(
          "{} has lost its data, and counts as faulty until 'tagma blocks repair' has rebuilt it",
          folder.id());
    }
    data.lock.announceListening();
  }

  private void failed(Throwable failure) {
    if (failure instanceof Halt) {
      LOG.error("{} stops: {}", folder.id(), OpenShelf.explain(folder, failure));
    } else {
      LOG.error("{} stops", folder.id(), failure);
    }
    stopped.completeExceptionally(failure);
  }
}
