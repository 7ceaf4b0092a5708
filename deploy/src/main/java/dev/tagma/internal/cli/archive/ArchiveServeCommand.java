package dev.tagma.internal.cli.archive;

import dev.tagma.internal.archive.owner.BoundedTaskRunner;
import dev.tagma.internal.archive.owner.ScratchSpace;
import dev.tagma.internal.archive.tree.SnapshotTreeView;
import dev.tagma.internal.cli.gateway.ListenOptions;
import dev.tagma.internal.cli.gateway.NfsClientOptions;
import dev.tagma.internal.fs.ReadOnlyTreeService;
import dev.tagma.internal.gateway.AccessPolicy;
import dev.tagma.internal.nfs.NfsGateway;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** The {@code tagma archive serve} command, which serves all snapshots read-only over NFS. */
@Command(
    name = "serve",
    description =
        "Serves every snapshot to NFS clients, read-only and in the foreground. Data is fetched when it is read.")
final class ArchiveServeCommand implements Callable<Integer> {
  @Mixin
  private OwnerFolderOption owner = new OwnerFolderOption();

  @Mixin
  private ListenOptions listen = new ListenOptions();

  @Mixin
  private NfsClientOptions clients = new NfsClientOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    AccessPolicy access = listen.access(clients);
    RateLimitedLogger warnings = new RateLimitedLogger(SnapshotTreeView.class, Clock.SYSTEM);
    ExecutorService readers = Executors.newFixedThreadPool(BoundedTaskRunner.LARGE_TASK_LIMIT);
    try (OwnerFolderOption.OpenArchive archive = owner.open();
        ScratchSpace scratch = archive.newScratch()) {
      ReadOnlyTreeService service = new ReadOnlyTreeService(
          new SnapshotTreeView(archive.providers(), archive.snapshots(), scratch), failure -> {
            warnings.warn("a call failed: " + failure.getMessage());
            archive.providers().endBackoffs();
          });
      try {
        listen.serveNfs(NfsGateway.start(
            request -> CompletableFuture.supplyAsync(() -> service.answer(request), readers),
            access));
      } finally {
        readers.shutdownNow();
        readers.awaitTermination(1, TimeUnit.DAYS);
      }
    }
    return 0;
  }
}
