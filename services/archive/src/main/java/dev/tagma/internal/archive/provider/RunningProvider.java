package dev.tagma.internal.archive.provider;

import dev.tagma.internal.archive.Verb;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.net.FixedTransport;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.DataLock;
import dev.tagma.internal.util.Server;
import dev.tagma.internal.util.Text;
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

/** One provider's server. */
public final class RunningProvider implements Server {
  private static final Logger LOG = LoggerFactory.getLogger(RunningProvider.class);
  private static final ServerId SELF = new ServerId(0);
  private static final int WORKERS = 8;
  private static final long COLLECT_MINUTES = 60;

  private final DataLock lock;
  private final ScheduledExecutorService workers = Executors.newScheduledThreadPool(WORKERS);
  private final CompletableFuture<@Nullable Void> stopped = new CompletableFuture<>();
  private @Nullable FixedTransport transport;

  private RunningProvider(DataLock lock) {
    this.lock = lock;
  }

  /**
   * Returns one that listens.
   *
   * @throws IOException if its folder or its port cannot be used
   */
  public static RunningProvider start(ProviderFolder folder, DataLock.Claim claim)
      throws IOException {
    RunningProvider provider = new RunningProvider(DataLock.acquire(folder.path(), "provider"));
    try {
      claim.record();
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

  @SuppressWarnings("FutureReturnValueIgnored") // It catches its own failures.
  private void listen(ProviderFolder folder) throws IOException {
    KeyFolder keys = new KeyFolder(folder.path());
    TlsKey tls = keys.tls();
    Signatory signatory = new Signatory(folder.path(), keys.signer(), Clock.SYSTEM);
    DeletionClock deletionClock = new DeletionClock(folder.path(), Clock.SYSTEM);
    Map<Principal, Digest> pins = new HashMap<>(Map.of(SELF, TlsKey.pin(tls.certificate())));
    Map<Principal, Account> accounts = new HashMap<>();
    for (Map.Entry<ClientId, ProviderFolder.Owner> owner : folder.owners().entrySet()) {
      List<Path> own = folder.disks().stream()
          .map(disk -> disk.resolve(owner.getKey().name()))
          .toList();
      accounts.put(
          owner.getKey(),
          new Account(
              owner.getValue().key(), own, owner.getValue().quota(), signatory, Clock.SYSTEM));
      pins.put(owner.getKey(), owner.getValue().key());
    }
    transport = new FixedTransport(Verb.terms(ProviderFolder.FILE, pins), SELF, tls);
    transport.listen(folder.listen(), new Reception(accounts, workers));
    workers.scheduleWithFixedDelay(
        () -> accounts.values().forEach(account -> collect(account, deletionClock.now())),
        COLLECT_MINUTES,
        COLLECT_MINUTES,
        TimeUnit.MINUTES);
    LOG.info(
        "the provider listens on {}, with {} disks",
        folder.listen(),
        folder.disks().size());
    lock.announceListening();
  }

  private static void collect(Account account, long now) {
    try {
      account.collect(now);
    } catch (IOException | RuntimeException e) {
      LOG.warn("expired objects were not deleted: {}", Text.reason(e));
    }
  }
}
