package dev.tagma.internal.cli.host;

import dev.tagma.internal.admin.ConfigDifference;
import dev.tagma.internal.cluster.CallBudget;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.epoch.Anchor;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.usig.UsigCertificateChecker;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma join} command, which checks a {@code cluster.yaml} against a member's own keys,
 * stores it in the member's folder, and prints what the operators must compare.
 */
@Command(
    name = "join",
    description =
        "Checks a cluster.yaml against a replica's or a client's own keys, stores it there, and prints its hash and admins.")
public final class JoinCommand implements Callable<Integer> {
  private static final int SHORT_PROPOSAL_SECONDS = 3_600;

  @Parameters(
      index = "0",
      paramLabel = "FOLDER",
      description = "The folder from 'tagma prepare' or 'tagma keygen'.")
  private Path folder = Path.of("");

  @Parameters(
      index = "1",
      paramLabel = "FILE",
      description =
          "The cluster's cluster.yaml. Once the cluster has had a change, a replica needs epochs/ beside it.")
  private Path file = Path.of("");

  @Option(
      names = "--service-jar",
      paramLabel = "JAR",
      description = "The service's jar, if it has one.")
  private @Nullable Path jar;

  @Option(
      names = "--state",
      paramLabel = "DIR",
      description =
          "The folder 'state' from 'tagma restore', if the cluster is restored from a backup.")
  private @Nullable Path state;

  @Option(
      names = "--early",
      description =
          "Joins a replica that the file does not list yet. It then waits for the admins to add it.")
  private boolean early;

  @Override
  public Integer call() throws IOException, InterruptedException {
    EpochChain epochs = readEpochs();
    Path member = folder.toAbsolutePath().normalize();
    SystemUser user = SystemUser.inControlOf(member);
    String outcome;
    try (SharedFiles shared = new SharedFiles(user)) {
      // The step gets what was read here, so that the summary below describes what it stores.
      EpochFolder.write(shared.folder(), epochs);
      JoinStep step = new JoinStep(
          member,
          shared.folder(),
          jar == null ? null : shared.add(jar, "service.jar"),
          state == null ? null : shared.add(state, "state"),
          early);
      shared.open();
      outcome = user.run(step);
    }
    System.out.println(Text.printable(outcome));
    System.out.println("\n" + file + " holds:");
    System.out.print(summary(epochs.current()));
    System.out.println(
        "Compare the hash with every other operator, by a channel that you trust, and check the admins.");
    if (ReplicaFolder.isAt(member)) {
      System.out.println(
          "If they are right, start the replica with: " + HostLayout.of(member).startCommand());
    }
    return 0;
  }

  /** Reads the given file, with the epochs that lie beside it, and verifies their certificates. */
  private EpochChain readEpochs() {
    EpochChain epochs = Files.isDirectory(file)
        ? EpochFolder.read(file)
        : file.endsWith(ClusterFile.NAME)
            ? EpochFolder.read(file.resolveSibling(""))
            : EpochChain.of(ClusterFile.readFile(file));
    Anchor.of(epochs.first()).check(epochs);
    ConfigChange.checkDistinct(epochs.current());
    UsigCertificateChecker.requireValidPins(epochs.current());
    return epochs;
  }

  private static String summary(ClusterConfig cluster) {
    StringBuilder text = new StringBuilder();
    addLine(text, "hash", Anchor.of(cluster).toString());
    addLine(
        text,
        "protocol",
        EnumNames.of(cluster.protocol()) + ", f=" + cluster.f() + ", witnesses="
            + cluster.witnesses() + ", epoch " + cluster.epoch());
    cluster
        .initialCheckpoint()
        .ifPresent(start -> addLine(text, "state", "starts from the state root " + start.root()));
    addLine(
        text,
        "service",
        ConfigDifference.quote(cluster.service().name())
            + cluster.service().jar().map(hash -> ", jar " + hash).orElse(""));
    for (ClusterConfig.Member member : cluster.members()) {
      addLine(
          text,
          member.id().toString(),
          member.address() + ", usig " + EnumNames.of(member.usig().backend()) + ", usig-millis "
              + member.usig().millis());
    }
    // Every client is listed, since one that nobody knows could read or take the data.
    for (ClusterConfig.Client client : cluster.clientsByName().stream()
        .sorted(Comparator.comparing(each -> !cluster.isAdmin(each.id())))
        .toList()) {
      addLine(
          text,
          EnumNames.of(client.role()),
          client.id().name() + ", signing-key "
              + HexFormat.of().formatHex(client.keys().signing().toByteArray())
              + (client.keyPrefixes().isEmpty()
                  ? ""
                  : ", with " + ConfigDifference.access(client)));
    }
    if (cluster.hasKeyPrefixes()) {
      addLine(
          text,
          "all keys",
          "reached without a prefix by " + ConfigDifference.unlimitedClients(cluster));
    }
    CallBudget budget = cluster.rules().budget();
    addLine(
        text,
        "limits",
        "call-steps %s, call-depth %s, call-allocated-bytes %s, call-read-bytes %s, call-millis %s, checkpoint-slots %s, checkpoint-bytes %s"
            .formatted(
                budget.steps(),
                budget.depth(),
                budget.allocatedBytes(),
                budget.readBytes(),
                budget.millis(),
                cluster.checkpointInterval().slots(),
                cluster.checkpointInterval().bytes()));
    addLine(
        text,
        "approvals",
        cluster.approvalsNeeded() + " of " + Text.count(cluster.admins().size(), "admin")
            + (cluster.approvalsNeeded() == 1
                ? ", so one admin alone can change the cluster and take its data"
                : ", within " + cluster.rules().approvals().proposalSeconds() + " s"
                    + (cluster.rules().approvals().proposalSeconds() < SHORT_PROPOSAL_SECONDS
                        ? ", which may be TOO SHORT for people to approve anything"
                        : "")));
    return text.append('\n').toString();
  }

  private static void addLine(StringBuilder text, String label, String value) {
    text.append("%-11s %s\n".formatted(label, value));
  }
}
