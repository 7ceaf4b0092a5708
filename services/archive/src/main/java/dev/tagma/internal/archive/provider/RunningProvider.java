package dev.tagma.internal.archive.provider;

import dev.tagma.internal.archive.Opcode;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.net.FixedTransport;
import dev.tagma.internal.process.DataLock;
import dev.tagma.internal.process.Server;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The server of one Tagma provider. It serves its owners over TLS, and deletes expired objects
 * every hour.
 */
public final class RunningProvider implements Server {
  private static final Logger LOG = LoggerFactory.getLogger(RunningProvider.class);
  private static final ServerId SELF = new ServerId(0);
  private static final int WORKERS = 8;
  private static final long DELETION_PERIOD_MINUTES = 60;

  private final DataLock lock;
  private final ScheduledExecutorService workers = Executors.newScheduledThreadPool(WORKERS);
  private final CompletableFuture<@Nullable Void> stopped = new CompletableFuture<>();
  private @Nullable FixedTransport transport;

  private RunningProvider(DataLock lock) {
    this.lock = lock;
  }

  /**
   * Locks the provider's folder, and returns a server that is listening.
   *
   * @throws IOException if the folder or the port cannot be used
   */
  public static RunningProvider start(
      ProviderFolder folder, DataLock.AcquiredCallback onLockAcquired) throws IOException {
    RunningProvider provider = new RunningProvider(DataLock.acquire(folder.path(), "provider"));
    try {
      onLockAcquired.onAcquired();
      provider.listen(folder);
      return provider;
    } catch (IOException | RuntimeException e) {
      provider.close();
      throw e;
    }
  }

  @Override
  public CompletableFuture<@Nullable Void> stopped() {
    return stopped.copy();
  }

  @Override
  public synchronized void close() {
    if (transport != null) {
      transport.close();
    }
    workers.shutdownNow();
    try {
      workers.awaitTermination(1, TimeUnit.MINUTES);
      lock.close();
    } catch (IOException e) {
      LOG.warn("its lock was not released: {}", Text.reason(e));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    stopped.complete(null);
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The scheduled task catches its failures.
  private void listen(ProviderFolder folder) throws IOException {
    KeyFolder keys = new KeyFolder(folder.path());
    TlsKey tls = keys.tls();
    StatementSigner statementSigner =
        new StatementSigner(folder.path(), keys.signer(), Clock.SYSTEM);
    DeletionClock deletionClock = new DeletionClock(folder.path(), Clock.SYSTEM);
    Map<Principal, Digest> pins = new HashMap<>(Map.of(SELF, TlsKey.pin(tls.certificate())));
    Map<Principal, OwnerAccount> accounts = new HashMap<>();
    for (Map.Entry<ClientId, ProviderFolder.Owner> owner : folder.owners().entrySet()) {
      List<Path> ownerFolders = folder.disks().stream()
          .map(disk -> disk.resolve(owner.getKey().name()))
          .toList();
      accounts.put(
          owner.getKey(),
          new OwnerAccount(
              owner.getValue().key(),
              ownerFolders,
              owner.getValue().quota(),
              statementSigner,
              Clock.SYSTEM));
      pins.put(owner.getKey(), owner.getValue().key());
    }
    transport = new FixedTransport(Opcode.sharedConfig(ProviderFolder.FILE, pins), SELF, tls);
    transport.listen(folder.listen(), new RequestHandler(accounts, workers));
    workers.scheduleWithFixedDelay(
        () -> accounts.values().forEach(account -> deleteExpired(account, deletionClock.now())),
        DELETION_PERIOD_MINUTES,
        DELETION_PERIOD_MINUTES,
        TimeUnit.MINUTES);
    LOG.info(
        "the provider listens on {}, with {} disks",
        folder.listen(),
        folder.disks().size());
    lock.announceListening();
  }

  private static void deleteExpired(OwnerAccount account, long now) {
    try {
      account.deleteExpired(now);
    } catch (RuntimeException e) {
      LOG.warn("expired objects were not deleted: {}", Text.reason(e));
    }
  }
}
