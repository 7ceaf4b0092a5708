package dev.tagma.internal.blocks.host;

import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.server.BlockServer;
import dev.tagma.internal.blocks.server.GroupCommitHandler;
import dev.tagma.internal.blocks.server.ServerMacs;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.net.FixedTransport;
import dev.tagma.internal.process.DataLock;
import dev.tagma.internal.process.Server;
import dev.tagma.internal.stage.StageExecutor;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A block server on a real disk and network. It has one thread for the network, and one that
 * handles the requests.
 */
public final class RunningBlockServer implements Server {
  private static final Logger LOG = LoggerFactory.getLogger(RunningBlockServer.class);

  private final BlockServerFolder folder;
  private final BlockServerData data;
  private final FixedTransport transport;
  private final StageExecutor stageExecutor = new StageExecutor("tagma-blocks", this::failed);
  private final CompletableFuture<@Nullable Void> stopped = new CompletableFuture<>();

  private RunningBlockServer(
      BlockServerFolder folder, BlockServerData data, FixedTransport transport) {
    this.folder = folder;
    this.data = data;
    this.transport = transport;
  }

  /**
   * Starts a server, and returns it once it is listening.
   *
   * @param onAcquired is called once the server holds the lock on its data folder
   * @throws IOException if the server's folder or its port cannot be used
   */
  public static RunningBlockServer start(
      BlockServerFolder folder, DataLock.AcquiredCallback onAcquired) throws IOException {
    ServerMacs serverMacs =
        AgreementKey.deriveServerMacs(new KeyFolder(folder.path()), folder.config(), folder.id());
    FixedTransport transport = folder.config().transport(folder.path(), folder.id());
    RunningBlockServer server;
    try {
      server = new RunningBlockServer(folder, new BlockServerData(folder, false), transport);
    } catch (IOException | RuntimeException e) {
      transport.close();
      throw e;
    }
    try {
      onAcquired.onAcquired();
      server.listen(new BlockServer(
          folder.id().index(), folder.settings(), serverMacs, server.data.storage, Clock.SYSTEM));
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
    stageExecutor.stop();
    stageExecutor.join();
    try {
      data.close();
    } catch (IOException e) {
      LOG.warn("{} was not closed cleanly, which loses nothing: {}", folder.path(), Text.reason(e));
    }
    stopped.complete(null);
  }

  private void listen(GroupCommitHandler.Responder responder) throws IOException {
    BlockReply.ServerStatus status = data.storage.status();
    transport.listen(
        folder.listen(), new GroupCommitHandler(stageExecutor.newStage("store"), responder));
    stageExecutor.start();
    LOG.info(
        "{} listens on {}, with {} fragments", folder.id(), folder.listen(), status.fragments());
    if (status.rebuilding()) {
      LOG.warn(
          "{} has lost its data, and counts as faulty until 'tagma blocks repair' has rebuilt it",
          folder.id());
    }
    data.lock.announceListening();
  }

  private void failed(Throwable failure) {
    if (failure instanceof FatalException) {
      LOG.error("{} stops: {}", folder.id(), BlockServerData.explain(folder, failure));
    } else {
      LOG.error("{} stops", folder.id(), failure);
    }
    stopped.completeExceptionally(failure);
  }
}
