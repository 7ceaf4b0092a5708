package dev.tagma.internal.admin;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.abort.StopPoint;
import dev.tagma.internal.abort.StuckStatement;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.text.Text;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * An admin's abort of an operation that the executors cannot agree to abort by themselves, because
 * one of them is down or Byzantine. The decision is sent straight to the replicas. It cannot be
 * ordered as an admin command, since execution itself is stuck.
 */
public final class AdminAbortRunner {
  /**
   * How long to wait for the replicas' answers. It is long because a replica answers only between
   * two attempts at the operation.
   */
  private static final Duration ANSWER_TIMEOUT = Duration.ofSeconds(8);

  private final AdminClient admin;

  public AdminAbortRunner(AdminClient admin) {
    this.admin = admin;
  }

  /** Returns a line for each executor, which says whether it is stuck, and at which operation. */
  public List<String> describe() throws InterruptedException {

    ReplicaPoller.PollResult<AdminMessage.StuckReport> poll = ask();
    return ofExecutors(poll)
        .map(report -> report.replica()
            + report
                .answer()
                .map(answer -> answer
                    .statement()
                    .map(statement ->
                        " is stuck at " + Text.printable(statement.stop().describe()))
                    .orElse(" is not stuck"))
                .orElse(" does not answer: " + report.failureReason()))
        .toList();
  }

  /**
   * Aborts an operation, and returns the place at which the executors were stuck.
   *
   * @param name the operation, as {@code SLOT:ENVELOPE:INDEX}. If the slot as a whole is taking too
   *     long, and not one operation, any operation of that slot will do, since the executors move
   *     on meanwhile
   * @param force whether to abort even if a replica may already have given the operation's result
   */
  public StopPoint run(String name, boolean force) throws InterruptedException {
    ConfigException.require(
        name.matches("\\d+:\\d+:\\d+"),
        "an operation is named SLOT:ENVELOPE:INDEX, not '" + Text.printable(name) + "'");
    ReplicaPoller.PollResult<AdminMessage.StuckReport> poll = ask();
    ClusterConfig cluster = poll.cluster();
    List<StuckStatement> statements = largestAgreeingGroup(poll, name);
    int needed = cluster.executors().size() - cluster.f();
    if (statements.size() < needed) {
      throw new FatalException(
          "nothing has changed: %s executors must be stuck at %s, and %s are. Without an operation, this command shows where each is"
              .formatted(needed, name, statements.size()));
    }
    if (!force && statements.stream().filter(each -> !each.mayHaveReplied()).count() < needed) {
      throw new FatalException(
          "nothing has changed: a replica found " + name
              + " in its log after a restart, and may have given its result before. If it had succeeded, start the"
              + " replicas with the memory that they had then. If they were stuck at it then too, add --force");
    }
    if (!force) {
      refuseIfOneMayHaveFinished(ofExecutors(poll).toList());
    }
    StopPoint stop = choose(statements, needed);
    byte[] decision = new AdminMessage.DecideAbort(
            stop.abort(),
            AbortMessage.AdminApproval.sign(
                admin.folder().keyring(cluster), admin.folder().id(), stop.abort()),
            force)
        .encode();
    return admin.await("the replicas have not aborted it", () -> {
      long aborted = ask(decision, AdminMessage.AbortOutcome.class).answers().stream()
          .filter(AdminMessage.AbortOutcome::isAborted)
          .count();
      return Optional.of(stop).filter(unused -> aborted > cluster.f());
    });
  }

  /**
   * Returns the largest group of executors' statements that are about the named operation and agree
   * on the history hash and the kind of abort. If the slot as a whole is taking too long, a
   * statement about any of its operations counts.
   */
  private static List<StuckStatement> largestAgreeingGroup(
      ReplicaPoller.PollResult<AdminMessage.StuckReport> poll, String name) {
    return ofExecutors(poll)
        .flatMap(report -> report.answer().flatMap(AdminMessage.StuckReport::statement).stream())
        .filter(statement -> isNamed(statement.stop().abort(), name))
        .collect(Collectors.groupingBy(statement ->
            List.of(statement.stop().abort().history(), statement.stop().abort().kind())))
        .values()
        .stream()
        .max(Comparator.comparingInt(List::size))
        .orElse(List.of());
  }

  /**
   * Chooses the operation at which to abort. If at least {@code needed} executors are bound to one
   * operation, and so cannot move past it, that operation is chosen. Otherwise the furthest
   * reported operation is chosen, since none of these executors has passed it.
   */
  static StopPoint choose(List<StuckStatement> statements, int needed) {
    List<Abort> bound = statements.stream()
        .filter(StuckStatement::isStuck)
        .map(each -> each.stop().abort())
        .toList();
    return statements.stream()
        .map(StuckStatement::stop)
        .max(Comparator.<StopPoint, Boolean>comparing(
                stop -> Collections.frequency(bound, stop.abort()) >= needed)
            .thenComparing(StopPoint::abort))
        .orElseThrow();
  }

  /**
   * Throws if an executor answers that it is not stuck. That executor may have finished the
   * operation. If Byzantine executors that claim to be stuck sent the same result, a client may
   * have accepted it, and the abort would undo it.
   */
  static void refuseIfOneMayHaveFinished(
      List<ReplicaPoller.Report<AdminMessage.StuckReport>> reports) {
    for (ReplicaPoller.Report<AdminMessage.StuckReport> report : reports) {
      if (report.answer().filter(answer -> answer.statement().isEmpty()).isPresent()) {
        throw new FatalException("nothing has changed: " + report.replica()
            + " says that it is not stuck, so it may have finished the operation. If it is"
            + " catching up, wait for it. If it is faulty, stop it or add --force");
      }
    }
  }

  /**
   * Returns whether a name given by the admin refers to a place. If the slot as a whole is taking
   * too long (the kind {@code DEFER}), only the slot number must match, because the executors keep
   * moving through its operations.
   */
  private static boolean isNamed(Abort place, String name) {
    return place.kind() == Abort.Kind.DEFER
        ? name.startsWith(place.slot() + ":")
        : name.equals(place.name());
  }

  private static Stream<ReplicaPoller.Report<AdminMessage.StuckReport>> ofExecutors(
      ReplicaPoller.PollResult<AdminMessage.StuckReport> poll) {
    return poll.reports().stream().filter(report -> !poll.cluster().isWitness(report.replica()));
  }

  private ReplicaPoller.PollResult<AdminMessage.StuckReport> ask() throws InterruptedException {
    return ask(new AdminMessage.AskStuck().encode(), AdminMessage.StuckReport.class);
  }

  private <T extends AdminMessage> ReplicaPoller.PollResult<T> ask(byte[] question, Class<T> answer)
      throws InterruptedException {
    return admin
        .poller()
        .ask(question, in -> AdminMessage.readIf(in, answer), replica -> true, ANSWER_TIMEOUT);
  }
}
