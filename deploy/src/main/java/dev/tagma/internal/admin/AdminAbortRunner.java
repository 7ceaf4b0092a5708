package dev.tagma.internal.admin;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortDecision;
import dev.tagma.internal.abort.AdminApproval;
import dev.tagma.internal.abort.StopPoint;
import dev.tagma.internal.abort.StuckStatement;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.text.Text;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * An admin's abort of an operation that the executors cannot agree to abort by themselves, because
 * one of them is down or Byzantine. The decision is sent straight to the replicas. It cannot be
 * ordered as an admin command, since execution itself is stuck. If several admins must approve,
 * each executor collects their approvals.
 */
public final class AdminAbortRunner {
  /**
   * How long to wait for the replicas' answers. It is long because a replica answers only between
   * two attempts at the operation.
   */
  private static final Duration ANSWER_TIMEOUT = Duration.ofSeconds(8);

  private final AdminClient admin;

  /** What has come of this admin's approval. */
  public sealed interface Outcome {
    /** The abort has taken effect, and {@code message} says so in a sentence. */
    record Aborted(String message) implements Outcome {}

    /** The executors hold the approval, but {@code needed} admins must approve in all. */
    record Pending(AbortProposal proposal, int needed) implements Outcome {}
  }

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
   * Approves the abort of an operation. If no other approval is missing, it waits until the abort
   * has taken effect.
   *
   * @param name the operation, as {@code SLOT:ENVELOPE:INDEX}. If the slot as a whole is taking too
   *     long, and not one operation, any operation of that slot will do, since the executors move
   *     on meanwhile
   * @param force whether to abort even if a replica may already have given the operation's result
   */
  public Outcome run(String name, boolean force) throws InterruptedException {
    ConfigException.require(
        name.matches("\\d+:\\d+:\\d+"),
        "an operation is named SLOT:ENVELOPE:INDEX, not '" + Text.printable(name) + "'");
    return approveWhereStuck(place -> isNamed(place, name), name, force);
  }

  /**
   * Returns the aborts that some admin has approved, and that some executor has not got past. The
   * question does not hold execution.
   */
  public List<AbortProposal> proposals() throws InterruptedException {
    return List.copyOf(askApprovals(Optional.empty()).values());
  }

  /** Returns whether an id is that of one of the {@link #proposals}. */
  public boolean isProposal(Digest id) throws InterruptedException {
    return proposals().stream().anyMatch(proposal -> proposal.id().equals(id));
  }

  /**
   * Approves one of the {@link #proposals}, after the same checks as {@link #run}.
   *
   * @throws FatalException if no executor holds that proposal, or the checks fail
   */
  public Outcome approve(Digest id) throws InterruptedException {
    AbortDecision decision = find(id).getKey();
    Abort abort = decision.abort();
    return approveWhereStuck(
        decision::covers,
        abort.kind() == Abort.Kind.FAIL ? abort.name() : "slot " + abort.slot(),
        decision.force());
  }

  /**
   * Takes back this admin's approval of one of the {@link #proposals}, and returns false if it had
   * given none. The other admins' approvals stay.
   *
   * @throws FatalException if no executor holds that proposal, or one keeps the approval
   */
  public boolean withdraw(Digest id) throws InterruptedException {
    Map.Entry<AbortDecision, AbortProposal> found = find(id);
    ClientId self = admin.folder().id();
    if (!found.getValue().approvers().contains(self)) {
      return false;
    }
    AbortProposal left = askApprovals(Optional.of(found.getKey())).get(found.getKey());
    if (left != null && left.approvers().contains(self)) {
      throw new FatalException(
          "an executor still shows your approval of " + id
              + ", so the abort can still happen. Try again; if that does not help, that executor is faulty");
    }
    return true;
  }

  private Map.Entry<AbortDecision, AbortProposal> find(Digest id) throws InterruptedException {
    return askApprovals(Optional.empty()).entrySet().stream()
        .filter(entry -> entry.getValue().id().equals(id))
        .findFirst()
        .orElseThrow(() -> new FatalException("no executor holds a proposal " + id
            + " of an abort; 'tagma admin abort' shows whether the executors are still stuck"));
  }

  /**
   * Approves the abort at which enough executors are stuck, among those that a test selects.
   *
   * @param name what the test selects, for messages
   */
  private Outcome approveWhereStuck(Predicate<Abort> isMeant, String name, boolean force)
      throws InterruptedException {
    ReplicaPoller.PollResult<AdminMessage.StuckReport> poll = ask();
    ClusterConfig cluster = poll.cluster();
    List<StuckStatement> statements = largestAgreeingGroup(poll, isMeant);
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
    AbortDecision decision = AbortDecision.of(cluster, stop.abort(), force);
    Keyring keyring = admin.folder().keyring(cluster);
    byte[] approval = new AdminMessage.DecideAbort(
            AdminApproval.sign(keyring, admin.folder().id(), decision))
        .encode();
    Outcome aborted = new Outcome.Aborted(
        decision.abort().equals(stop.abort())
            ? "The replicas have gone on without " + stop.abort().describe(stop.client()) + "."
            : "The replicas have cut the slow slot " + stop.abort().slot() + " short.");
    return admin.await("the replicas have not aborted it", () -> {
      List<AdminMessage.AbortOutcome> answers =
          answersOfExecutors(ask(approval, AdminMessage.AbortOutcome.class));
      List<AbortProposal> held = answers.stream()
          .flatMap(answer ->
              Stream.ofNullable(checked(keyring, List.of(answer.approvals())).get(decision)))
          .toList();
      int k = cluster.approvalsNeeded();
      if (k > 1 && held.stream().allMatch(proposal -> proposal.approvers().size() < k)) {
        // The approval counts as recorded once f+1 executors, and thus a correct one, hold it.
        return held.stream()
            .max(Comparator.comparingInt(proposal -> proposal.approvers().size()))
            .filter(unused -> held.size() > cluster.f())
            .map(proposal -> new Outcome.Pending(proposal, k));
      }
      return Optional.of(aborted)
          .filter(unused ->
              answers.stream().filter(AdminMessage.AbortOutcome::isAborted).count() > cluster.f());
    });
  }

  private Map<AbortDecision, AbortProposal> askApprovals(Optional<AbortDecision> withdrawn)
      throws InterruptedException {
    ReplicaPoller.PollResult<AdminMessage.AbortApprovals> poll = ask(
        new AdminMessage.AskAbortApprovals(withdrawn).encode(), AdminMessage.AbortApprovals.class);
    return checked(
        admin.folder().keyring(poll.cluster()),
        answersOfExecutors(poll).stream()
            .map(AdminMessage.AbortApprovals::approvals)
            .toList());
  }

  /**
   * Returns the proposals that the executors' lists of approvals make up. Only valid signatures
   * count, and from each list only an admin's first, since a correct executor holds no more.
   */
  static Map<AbortDecision, AbortProposal> checked(
      Keyring keyring, List<List<AdminApproval>> lists) {
    Map<AbortDecision, Set<ClientId>> approvers = new LinkedHashMap<>();
    for (List<AdminApproval> list : lists) {
      Set<ClientId> seen = new HashSet<>();
      for (AdminApproval approval : list) {
        if (seen.add(approval.admin()) && approval.isValid(keyring)) {
          approvers
              .computeIfAbsent(
                  approval.decision(),
                  unused -> new TreeSet<>(Comparator.comparing(ClientId::name)))
              .add(approval.admin());
        }
      }
    }
    Map<AbortDecision, AbortProposal> proposals = new LinkedHashMap<>();
    approvers.forEach((decision, admins) -> proposals.put(
        decision,
        new AbortProposal(
            decision.id(keyring.cluster()), decision.describe(), List.copyOf(admins))));
    return proposals;
  }

  /**
   * Returns the largest group of executors' statements that are about the named operation and agree
   * on the history hash and the kind of abort. If the slot as a whole is taking too long, a
   * statement about any of its operations counts.
   */
  private static List<StuckStatement> largestAgreeingGroup(
      ReplicaPoller.PollResult<AdminMessage.StuckReport> poll, Predicate<Abort> isMeant) {
    return ofExecutors(poll)
        .flatMap(report -> report.answer().flatMap(AdminMessage.StuckReport::statement).stream())
        .filter(statement -> isMeant.test(statement.stop().abort()))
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

  private static <T> List<T> answersOfExecutors(ReplicaPoller.PollResult<T> poll) {
    return ofExecutors(poll).flatMap(report -> report.answer().stream()).toList();
  }

  private static <T> Stream<ReplicaPoller.Report<T>> ofExecutors(ReplicaPoller.PollResult<T> poll) {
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
