package dev.tagma.internal.cli;

import dev.tagma.internal.archive.owner.Scratch;
import dev.tagma.internal.archive.owner.Tasks;
import dev.tagma.internal.archive.tree.Gallery;
import dev.tagma.internal.fs.TreeService;
import dev.tagma.internal.gateway.Access;
import dev.tagma.internal.nfs.NfsGateway;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import java.io.IOException;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
    name = "serve",
    description =
        "Serves every snapshot to NFS clients, read-only and in the foreground. Data is fetched when it is read.")
final class ArchiveServeCommand implements Callable<Integer> {
  @Mixin
  private OwnerOption owner = new OwnerOption();

  @Mixin
  private ListenOptions listen = new ListenOptions();

  @Mixin
  private NfsClientOptions clients = new NfsClientOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    Access access = listen.access(clients);
    Warnings warnings = new Warnings(Gallery.class, Clock.SYSTEM);
    ExecutorService readers = Executors.newFixedThreadPool(Tasks.LARGE);
    try (OwnerOption.Open archive = owner.open();
        Scratch scratch = archive.newScratch()) {
      TreeService service =
          new TreeService(new Gallery(archive.panel(), archive.snapshots(), scratch), failure -> {
            warnings.warn("a call failed: " + failure.getMessage());
            archive.panel().forgive();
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
