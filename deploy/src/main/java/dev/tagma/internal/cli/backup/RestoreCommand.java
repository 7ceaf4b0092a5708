package dev.tagma.internal.cli.backup;

import dev.tagma.internal.backup.BackupFile;
import dev.tagma.internal.backup.BackupRestorer;
import dev.tagma.internal.backup.BackupSource;
import dev.tagma.internal.cli.option.NewClusterOptions;
import dev.tagma.internal.cli.option.OptionalProtocolOption;
import dev.tagma.internal.cli.output.ProgressBar;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma restore} command, which makes a new cluster whose initial state comes from a
 * backup file.
 */
@Command(
    name = "restore",
    description =
        "Makes a new cluster with a backup's state, by default of the same shape and service.")
public final class RestoreCommand implements Callable<Integer> {
  @Parameters(index = "0", paramLabel = "FILE", description = "The backup file.")
  private Path file = Path.of("");

  @Parameters(index = "1", paramLabel = "DIR", description = "The folder for the new cluster.")
  private Path folder = Path.of("");

  @Option(
      names = "--root",
      paramLabel = "HASH",
      description = "The state root that 'tagma backup' printed. Any other is refused.")
  private @Nullable String root;

  @Option(
      names = "--keep-clients",
      description =
          "Admits the old cluster's clients, with their keys and roles, and makes no new ones.")
  private boolean keepClients;

  @Mixin
  private BackupReadOptions reading = new BackupReadOptions();

  @Mixin
  private OptionalProtocolOption protocol = new OptionalProtocolOption();

  @Mixin
  private NewClusterOptions newCluster = new NewClusterOptions();

  @Override
  public Integer call() throws IOException {
    BackupSource source = reading.source(file);
    BackupFile.Header header = reading.header(source);
    ClusterConfig old = header.cluster();
    if (root != null
        && !root.strip().equalsIgnoreCase(header.checkpoint().root().toString())) {
      throw new FatalException(file + " has the state root "
          + header.checkpoint().root() + ", which is not the one that was given");
    }
    ConfigException.require(
        old.service().jar().isEmpty()
            || newCluster.config.jar().isPresent()
            || newCluster.config.service().isPresent(),
        "a backup does not hold the jar of " + old.service().name()
            + "; give it with --service-jar");

    ConfigException.require(
        newCluster.choosesCounters()
            || old.members().stream().allMatch(RestoreCommand::isNoBetterThanALocalDaemon),
        "daemons that are made here could protect less than the old cluster's counters did. Choose the new counters with --usig, --enrolments or --members");
    try (ProgressBar bar = new ProgressBar("restoring")) {
      newCluster.create(
          folder,
          protocol.orProtocolOf(old),
          new NewClusterOptions.Defaults(
              old.f(),
              old.witnesses(),
              old.service().name(),
              keepClients ? old.clientsByName() : List.of(),
              old.members().stream()
                      .anyMatch(member -> member.usig().backend() == UsigBackend.DAEMON)
                  ? UsigBackend.DAEMON
                  : UsigBackend.defaultFor(protocol.orProtocolOf(old)),
              old.usigForm().defaultForReplacement(protocol.orProtocolOf(old))),
          Optional.of(new BackupRestorer(source, header, bar)));
    }
    return 0;
  }

  /**
   * Returns whether a daemon made on this machine protects at least as well as a member's old
   * counter did. That is not assumed of a daemon on another host, which may have run as a user of
   * its own, with a key that never left that host.
   */
  private static boolean isNoBetterThanALocalDaemon(ClusterConfig.Member member) {
    return member.usig().backend() == UsigBackend.NONSECURE
        || (member.usig().backend() == UsigBackend.DAEMON
            && member.address().host().equals(Address.LOOPBACK));
  }
}
