package dev.tagma.internal.cli.status;

import dev.tagma.internal.cli.option.ClientFolderOption;
import dev.tagma.internal.client.ReplicaPoller;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The {@code tagma status} command, which prints each replica's own report of its status. */
@Command(
    name = "status",
    description = "Shows what each replica says of itself, and which are down.")
public final class StatusCommand implements Callable<Integer> {
  private static final long WATCH_MILLIS = 1_000;

  @Mixin
  private ClientFolderOption client = new ClientFolderOption();

  @Option(names = "--json", description = "Prints one line of JSON.")
  private boolean json;

  @Option(names = "--watch", description = "Prints again each second, until it is interrupted.")
  private boolean watch;

  @Override
  public Integer call() throws InterruptedException {
    try (ReplicaPoller poller = new ReplicaPoller(client.read())) {
      while (true) {
        StatusTable table = new StatusTable(ClusterStatus.of(poller));
        System.out.print(json ? table.json() + "\n" : table.text());
        if (!watch || System.out.checkError()) {
          return 0;
        }
        Thread.sleep(WATCH_MILLIS);
        System.out.print(json ? "" : "\n");
      }
    }
  }
}
