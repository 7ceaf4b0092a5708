package dev.tagma.internal.admin;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.abort.Stop;
import dev.tagma.internal.abort.StopStatement;
import dev.tagma.internal.client.Canvass;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Aborts an operation on which the executors cannot agree by themselves, because one is down or
 * lies. This cannot be ordered like other changes, since execution is what has stopped.
 */
public final class AdminAbort {
  /** A replica answers only between two attempts at the operation. */
  private static final Duration ANSWER_TIMEOUT = Duration.ofSeconds(8);

  private final Admin admin;

  public AdminAbort(Admin admin) {
    this.admin = admin;
  }

  /** Returns a line for each executor. */
  public List<String> describe() throws InterruptedException {

    Canvass.Poll<AdminMessage.StopReport> poll = ask();
    return ofExecutors(poll)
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
    List<StopStatement> statements = mostAgreed(poll, name);
    int needed = cluster.executors().size() - cluster.f();
    if (statements.size() < needed) {
      throw new Halt(
          "nothing has changed: %s executors must have stopped at %s, and %s have. Without an operation, this command shows where each is"
              .formatted(needed, name, statements.size()));
    }
    if (!force && statements.stream().filter(each -> !each.mayHaveReplied()).count() < needed) {
      throw new Halt(
          "nothing has changed: a replica found " + name
              + " in its log after a restart, and may have given its result before. If it had succeeded, start the"
              + " replicas with the memory that they had then. If it had stopped them then too, add --force");
    }
    if (!force) {
      refuseIfOneMayHaveFinished(ofExecutors(poll).toList());
    }
    Stop stop = choose(statements, needed);
    byte[] decision = new AdminMessage.Decide(
            stop.at(),
            AbortMessage.Approval.sign(
                admin.folder().keyring(cluster), admin.folder().id(), stop.at()),
            force)
        .encode();
    return admin.await("the replicas have not aborted it", () -> {
      long aborted = ask(decision, AdminMessage.Decided.class).answers().stream()
          .filter(AdminMessage.Decided::isAborted)
          .count();
      return Optional.of(stop).filter(unused -> aborted > cluster.f());
    });
  }

  /**
   * Returns the largest set of statements that are about the named operation, or slow slot, of one
   * history.
   */
  private static List<StopStatement> mostAgreed(
      Canvass.Poll<AdminMessage.StopReport> poll, String name) {
    return ofExecutors(poll)
        .flatMap(report -> report.answer().flatMap(AdminMessage.StopReport::statement).stream())
        .filter(statement -> isNamed(statement.stop().at(), name))
        .collect(Collectors.groupingBy(statement ->
            List.of(statement.stop().at().history(), statement.stop().at().kind())))
        .values()
        .stream()
        .max(Comparator.comparingInt(List::size))
        .orElse(List.of());
  }

  /**
   * Returns the place that enough executors are bound to, or else the furthest, which none has
   * passed.
   */
  static Stop choose(List<StopStatement> statements, int needed) {
    List<Abort> bound = statements.stream()
        .filter(StopStatement::isBound)
        .map(each -> each.stop().at())
        .toList();
    return statements.stream()
        .map(StopStatement::stop)
        .max(Comparator.<Stop, Boolean>comparing(
                stop -> Collections.frequency(bound, stop.at()) >= needed)
            .thenComparing(Stop::at))
        .orElseThrow();
  }

  /** With a liar among those that have stopped, a client may have accepted that one's result. */
  static void refuseIfOneMayHaveFinished(List<Canvass.Report<AdminMessage.StopReport>> reports) {
    for (Canvass.Report<AdminMessage.StopReport> report : reports) {
      if (report.answer().filter(answer -> answer.statement().isEmpty()).isPresent()) {
        throw new Halt("nothing has changed: " + report.replica()
            + " says that it has not stopped, so it may have finished the operation. If it is"
            + " catching up, wait for it. If it is faulty, stop it or add --force");
      }
    }
  }

  private static boolean isNamed(Abort place, String name) {
    return place.kind() == Abort.Kind.DEFER
        ? name.startsWith(place.slot() + ":")
        : name.equals(place.name());
  }

  private static Stream<Canvass.Report<AdminMessage.StopReport>> ofExecutors(
      Canvass.Poll<AdminMessage.StopReport> poll) {
    return poll.reports().stream().filter(report -> !poll.cluster().isWitness(report.replica()));
  }

  private Canvass.Poll<AdminMessage.StopReport> ask() throws InterruptedException {
    return ask(new AdminMessage.AskStop().encode(), AdminMessage.StopReport.class);
  }

  private <T extends AdminMessage> Canvass.Poll<T> ask(byte[] question, Class<T> answer)
      throws InterruptedException {
    return admin
        .canvass()
        .ask(question, in -> AdminMessage.readIf(in, answer), replica -> true, ANSWER_TIMEOUT);
  }
}
