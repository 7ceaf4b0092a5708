package dev.tagma.internal.cli;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.client.Repair;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.session.BlockSession;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Spelling;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "repair",
    description =
        "Checks every written block at every server, mends what is missing, stale or corrupt, and rebuilds a server that has lost its data. Clients may go on meanwhile. Exits with 1 if damage may remain.")
final class BlocksRepairCommand implements Callable<Integer> {
  @Mixin
  private ClientOption client = new ClientOption();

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
        "a repair needs an admin, and " + folder.id() + " is " + Spelling.of(folder.role())
            + "; any client can do a --dry-run");
    Repair.Mode mode =
        dryRun ? Repair.Mode.CHECK : rewrite ? Repair.Mode.REWRITE : Repair.Mode.MEND;
    if (rewrite) {
      // By then the servers take the writes of a client that has just crashed to be abandoned.
      Thread.sleep(Request.Rewrite.ABANDONED_AFTER_MILLIS);
    }
    Repair.Outcome outcome;
    try (BlockSession session = new BlockSession(folder);
        ProgressBar bar = new ProgressBar("checking")) {
      outcome = session.await((exchange, then, otherwise) ->
          new Repair(exchange, mode, session.catalogue(), bar, then, otherwise).start());
    }
    System.out.println("Checked " + outcome.blocks() + " blocks.");
    outcome
        .damaged()
        .forEach((server, count) ->
            System.out.println("server " + server + ": " + count + " missing, stale or corrupt"
                + (dryRun ? "" : ", " + outcome.mended().getOrDefault(server, 0L) + " mended")));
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
        || !outcome.damaged().equals(outcome.mended())) {
      return Main.FAILED;
    }
    System.out.println("Every server is sound.");
    return 0;
  }
}
