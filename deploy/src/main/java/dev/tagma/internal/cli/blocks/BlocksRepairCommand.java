package dev.tagma.internal.cli.blocks;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.client.StoreRepair;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.session.BlockClientRuntime;
import dev.tagma.internal.cli.option.ClientFolderOption;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.cli.output.ProgressBar;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The {@code tagma blocks repair} command, which checks every written block and repairs damage. */
@Command(
    name = "repair",
    description =
        "Checks every written block at every server, repairs what is missing, stale or corrupt, and rebuilds a server that has lost its data. Clients may go on meanwhile. Exits with 1 if damage may remain.")
final class BlocksRepairCommand implements Callable<Integer> {
  @Mixin
  private ClientFolderOption client = new ClientFolderOption();

  @Option(names = "--dry-run", description = "Only counts the damage.")
  private boolean dryRun;

  @Option(
      names = "--rewrite",
      description =
          "Also frees the unfinished writes of clients that crashed, by writing those blocks again. It needs every server, and undoes no acknowledged write. A write that has been stalled for over 5 s fails.")
  private boolean rewrite;

  @Override
  public Integer call() throws IOException, InterruptedException {
    ConfigException.require(!(dryRun && rewrite), "give --dry-run or --rewrite, not both");
    BlockClientFolder folder = BlockClientFolder.read(client.path());
    ConfigException.require(
        dryRun || folder.role() == Caller.Role.ADMIN,
        "a repair needs an admin, and " + folder.id() + " is " + EnumNames.of(folder.role())
            + "; any client can do a --dry-run");
    StoreRepair.Mode mode = dryRun
        ? StoreRepair.Mode.CHECK
        : rewrite ? StoreRepair.Mode.REWRITE : StoreRepair.Mode.REPAIR;
    if (rewrite) {
      // Wait until the servers regard the unfinished writes of a client that has just crashed as
      // abandoned. Only abandoned writes can be dropped by a rewrite.
      Thread.sleep(BlockRequest.Rewrite.ABANDONED_AFTER_MILLIS);
    }
    StoreRepair.Outcome outcome;
    try (BlockClientRuntime session = new BlockClientRuntime(folder);
        ProgressBar bar = new ProgressBar("checking")) {
      outcome = session.await((exchange, onSuccess, onFailure) ->
          new StoreRepair(exchange, mode, session.catalogue(), bar, onSuccess, onFailure).start());
    }
    System.out.println("Checked " + outcome.blocks() + " blocks.");
    outcome
        .damaged()
        .forEach((server, count) -> System.out.println("server " + server + ": " + count
            + " missing, stale or corrupt"
            + (dryRun ? "" : ", " + outcome.repaired().getOrDefault(server, 0L) + " repaired")));
    outcome
        .rebuilt()
        .forEach(server -> System.out.println("server " + server + ": rebuilt, and serves again"));
    outcome
        .absent()
        .forEach((server, why) -> System.out.println("server " + server + ": left out: " + why));
    outcome
        .unreadable()
        .forEach(block -> System.out.println(
            block + " cannot be read; " + (rewrite ? "" : "if 'repair --rewrite' does not help, ")
                + "write all of it or trim it, and repair again"));
    outcome
        .skipped()
        .forEach((block, why) -> System.out.println(block + " was skipped: " + why
            + "; run 'repair --rewrite'" + (rewrite ? " again" : "")));
    if (rewrite) {
      System.out.println("Wrote " + outcome.rewritten() + " blocks again.");
    }
    if (!outcome.absent().isEmpty()
        || !outcome.unreadable().isEmpty()
        || !outcome.skipped().isEmpty()
        || !outcome.damaged().equals(outcome.repaired())) {
      return ExitStatus.FAILED;
    }
    System.out.println("Every server is sound.");
    return 0;
  }
}
