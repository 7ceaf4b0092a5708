package dev.tagma.internal.admin;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortAgreement.Statement;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.abort.Stop;
import dev.tagma.internal.client.Canvass;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Aborts an operation on which the executors cannot agree by themselves, because one is down or
 * lies. This cannot be ordered like other changes, since execution is what has stopped.
 */
public final class AdminAbort {
  /** A replica answers only between two attempts at the operation. */
  private static final Duration PATIENCE = Duration.ofSeconds(8);

  private static final byte[] QUESTION = new AdminMessage.AskStop().encode();

  private final Admin admin;

  public AdminAbort(Admin admin) {
    this.admin = admin;
  }

  /** Returns a line for each executor. */
  public List<String> describe() throws InterruptedException {
    // The first question makes replicas stop in a slot that is merely slow.
    ask();
    Canvass.Poll<AdminMessage.StopReport> poll = ask();
    return poll.reports().stream()
        .filter(report -> !poll.cluster().isWitness(report.replica()))
        .map(report -> report.replica()
            + report
                .answer()
                .map(answer -> answer
                    .statement()
                    .map(statement ->
                        " has stopped at " + Text.printable(statement.stop().describe()))
                    .orElse(" has not stopped"))
                .orElse(" does not answer: " + report.trouble()))
        .toList();
  }

  /**
   * Aborts the operation with a name, and returns where the replicas had stopped. If they have
   * stopped in a slot of many slow operations, the name of any of those will do, since they move on
   * meanwhile.
   */
  public Stop run(String name, boolean force) throws InterruptedException {
    ConfigException.require(
        name.matches("\\d+:\\d+:\\d+"),
        "an operation is named SLOT:ENVELOPE:INDEX, not '" + Text.printable(name) + "'");
    Canvass.Poll<AdminMessage.StopReport> poll = ask();
    Cluster cluster = poll.cluster();
    Keyring keyring = admin.folder().keyring(cluster);
    List<Statement> statements = mostAgreed(poll, keyring, name);
    int needed = cluster.executors().size() - cluster.f();
    if (statements.size() < needed) {
      throw new Halt(
          "nothing has changed: %s executors must have stopped at %s, and %s have. Without an operation, this command shows where each is"
              .formatted(needed, name, statements.size()));
    }
    if (!force && statements.stream().anyMatch(Statement::mayHaveReplied)) {
      throw new Halt(
          "nothing has changed: a replica found " + name
              + " in its log after a restart, and may have given its result before. If it had succeeded, start the"
              + " replicas with the memory that they had then. If it had stopped them then too, add --force");
    }
    Stop stop = statements.get(0).stop();
    byte[] decision = new AdminMessage.Decision(new AbortMessage.Certificate(
            stop.at(),
            statements.stream().map(Statement::signature).toList(),
            Optional.of(AbortMessage.Approval.sign(keyring, admin.folder().id(), stop.at()))))
        .encode();
    return admin.await("the replicas have not gone on", () -> {
      cluster.executors().forEach(replica -> admin.canvass().send(replica, decision));
      long movedOn = ask().answers().stream()
          .filter(answer -> answer
              .statement()
              .filter(each -> each.stop().at().equals(stop.at()))
              .isEmpty())
          .count();
      return Optional.of(stop).filter(unused -> movedOn >= needed);
    });
  }

  /** Returns the largest set of validly signed statements that name one place. */
  private static List<Statement> mostAgreed(
      Canvass.Poll<AdminMessage.StopReport> poll, Keyring keyring, String name) {
    Map<Abort, List<Statement>> byPlace = new HashMap<>();
    for (Canvass.Report<AdminMessage.StopReport> report : poll.reports()) {
      report
          .answer()
          .flatMap(AdminMessage.StopReport::statement)
          .filter(statement -> !poll.cluster().isWitness(report.replica())
              && statement.isSignedBy(report.replica(), keyring)
              && isNamed(statement.stop().at(), name))
          .ifPresent(statement -> byPlace
              .computeIfAbsent(statement.stop().at(), unused -> new ArrayList<>())
              .add(statement));
    }
    return byPlace.values().stream().max(Comparator.comparingInt(List::size)).orElse(List.of());
  }

  private static boolean isNamed(Abort place, String name) {
    return place.kind() == Abort.Kind.DEFER
        ? name.startsWith(place.slot() + ":")
        : name.equals(place.name());
  }

  private Canvass.Poll<AdminMessage.StopReport> ask() throws InterruptedException {
    return admin
        .canvass()
        .ask(
            QUESTION,
            in -> AdminMessage.readIf(in, AdminMessage.StopReport.class),
            replica -> true,
            PATIENCE);
  }
}
