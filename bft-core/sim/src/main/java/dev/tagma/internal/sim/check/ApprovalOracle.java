package dev.tagma.internal.sim.check;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ChangeAuthors;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.Proposal;
import dev.tagma.internal.epoch.ProposedAction;
import dev.tagma.internal.epoch.Readiness;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.network.Packet;
import dev.tagma.internal.sim.network.SimEndpoint;
import dev.tagma.internal.sim.network.SimNetwork;
import dev.tagma.internal.sim.protocol.RareEvent;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Checks that admins get nothing done without k approvals. It notes the commands that admins send
 * and the results that they accept, and compares the epoch certificates and the replicas' messages
 * with those. It reads no replica's state, and counts approvals by its own rules.
 */
public final class ApprovalOracle implements SimNetwork.Tap {
  /** A slot that no run reaches. No replica may promise one of several admins to wait that long. */
  public static final long FAR_SLOT = 1_000_000;

  /** What the admins have sent about one proposal, and been told of it. */
  private static final class History {
    /** The proposal as it was first returned, which gives its id and the time when it lapses. */
    final Proposal proposal;

    final ClientId proposer;
    final ProposedAction action;

    /** The epoch in which it was made, or for a backup possibly a later one. */
    final long epoch;

    /** The approvals that each admin has sent, whether or not they were executed. */
    final Map<ClientId, List<AdminCommand.Approve>> approvals = new HashMap<>();

    boolean isRejectionSent;
    boolean isWithdrawn;

    History(Proposal proposal, ClientId proposer, ProposedAction action, long epoch) {
      this.proposal = proposal;
      this.proposer = proposer;
      this.action = action;
      this.epoch = epoch;
    }
  }

  private record EnvelopeId(long epoch, SessionId session, long first) {}

  private record Execution(EnvelopeId envelope, Principal replica) {}

  private final Simulation sim;
  private final Set<RareEvent> events;
  private final boolean hasWatchdogs;

  /** The threshold k, which is a majority of the admins. No correct admin changes it in a run. */
  private final int threshold;

  private final Map<Digest, History> histories = new LinkedHashMap<>();

  /** The changes that each admin has sent without a proposal. */
  private final Map<ClientId, Set<ConfigChange>> directChanges = new HashMap<>();

  /** The envelopes that begin with an approval. */
  private final Set<EnvelopeId> approvalEnvelopes = new HashSet<>();

  /** The history hash in each correct executor's first reply to each of those envelopes. */
  private final Map<Execution, Digest> executions = new HashMap<>();

  /** The slot of each state root that a correct replica has offered an admin. */
  private final Map<Digest, Long> slotsByRoot = new HashMap<>();

  /** The state root that each of the admins' requests for state names, by the request's id. */
  private final Map<Long, Digest> rootsByRequest = new HashMap<>();

  private long checkedEpoch;

  /**
   * Creates an oracle, which must also be made a tap of the network.
   *
   * @param hasWatchdogs whether replicas may recover without an admin's request
   */
  public ApprovalOracle(Simulation sim, Set<RareEvent> events, boolean hasWatchdogs) {
    this.sim = sim;
    this.events = events;
    this.hasWatchdogs = hasWatchdogs;
    threshold = sim.keys().cluster().admins().size() / 2 + 1;
  }

  /** Notes that an admin is about to send a command, and returns the listener for its outcome. */
  public Consumer<CallOutcome> watch(ClientId admin, AdminCommand command) {
    if (command instanceof AdminCommand.Reconfigure direct) {
      directChanges.computeIfAbsent(admin, unused -> new HashSet<>()).add(direct.change());
    } else if (command instanceof AdminCommand.Propose propose) {
      return outcome ->
          result(outcome).ifPresent(made -> onProposed(admin, propose.action(), made));
    } else if (command instanceof AdminCommand.Approve approve) {
      History history = histories.get(approve.id());
      if (history != null) {
        history.approvals.computeIfAbsent(admin, unused -> new ArrayList<>()).add(approve);
        boolean isOver = hasLapsedByEpoch(approve.id()) || history.isWithdrawn;
        return outcome -> onApprovalEnded(history, isOver, outcome);
      }
    } else if (command instanceof AdminCommand.Reject reject) {
      History history = histories.get(reject.id());
      if (history != null) {
        history.isRejectionSent = true;
        return outcome -> history.isWithdrawn |=
            admin.equals(history.proposer) && outcome instanceof CallOutcome.Done;
      }
    }
    return outcome -> {};
  }

  /** Returns the proposal in the outcome of a command that has proposed, approved or rejected. */
  public static Optional<Proposal> result(CallOutcome outcome) {
    return outcome instanceof CallOutcome.Done done
        ? Optional.of(Decoder.decode(done.result(), Proposal::read))
        : Optional.empty();
  }

  /** Returns every proposal whose proposer has learnt its id, the oldest first. */
  public List<Proposal> proposals() {
    return histories.values().stream().map(history -> history.proposal).toList();
  }

  /** Returns whether admins have ended an epoch since a proposal was made, by whatever change. */
  public boolean hasLapsedByEpoch(Digest id) {
    return adminsEndedAnEpoch(
        requireNonNull(histories.get(id)).epoch, sim.epochs().number());
  }

  public boolean hasBegunAnEpoch(Digest id) {
    return changesSince(0).anyMatch(change -> authorsOf(change).proposal().equals(Optional.of(id)));
  }

  /** Checks the epochs that have begun since the last call, and that no admin began a recovery. */
  public void verify() {
    for (EpochCertificate certificate : sim.epochs().certificatesSince(checkedEpoch)) {
      ConfigChange change = certificate.closing().change();
      checkedEpoch = change.epoch();
      ClusterConfig old = sim.epochs().configAt(checkedEpoch - 1);
      ClusterConfig next = sim.epochs().configAt(checkedEpoch);
      if (isRecovery(change)) {
        checkRecovery(authorsOf(change).proposer().replica().orElseThrow(), old, next);
      } else {
        checkApproved(change, old, next.startSlot());
      }
    }
    for (SimReplica machine : sim.correct()) {
      check(
          hasWatchdogs
              || (!machine.recovery().isDue() && machine.recovery().reports().isEmpty()),
          machine.id() + " has begun a recovery that no two admins approved");
    }
  }

  private void onProposed(ClientId admin, ProposedAction action, Proposal made) {
    long epoch = action instanceof ProposedAction.Change proposed
        ? proposed.change().epoch() - 1
        : sim.epochs().number();
    History history =
        histories.computeIfAbsent(made.id(), id -> new History(made, admin, action, epoch));
    check(
        history.proposer.equals(admin) && history.action.equals(action),
        "two proposals have the same id");
  }

  /**
   * Checks an approval's outcome, and notes why a proposal was no longer open.
   *
   * @param wasOver whether the proposal had lapsed or been withdrawn before the approval was sent
   */
  private void onApprovalEnded(History history, boolean wasOver, CallOutcome outcome) {
    Digest id = history.proposal.id();
    check(
        !wasOver || !(outcome instanceof CallOutcome.Done),
        "a proposal was approved after it had lapsed with its epoch or been withdrawn");
    if (outcome.equals(new CallOutcome.Threw(Proposal.NOT_OPEN))
        && history.action instanceof ProposedAction.Change
        && !history.isRejectionSent
        && !hasBegunAnEpoch(id)) {
      events.add(hasLapsedByEpoch(id) ? RareEvent.LAPSED_BY_EPOCH : RareEvent.LAPSED_BY_TIME);
    }
  }

  private void checkApproved(ConfigChange change, ClusterConfig old, long slot) {
    String epoch = "epoch " + change.epoch();
    ChangeAuthors authors = authorsOf(change);
    List<ClientId> approvers = authors.approvers();
    check(
        Set.copyOf(approvers).size() == approvers.size()
            && approvers.size() >= threshold
            && approvers.stream().allMatch(old::isAdmin)
            && approvers.get(0).equals(authors.proposer()),
        epoch + " began with the approvals of " + ClientId.names(approvers));
    if (authors.proposal().isEmpty()) {
      check(
          approvers.size() == 1
              && directChanges
                  .getOrDefault(authors.proposer(), Set.of())
                  .contains(change.withoutAuthors()),
          epoch + " began with a change that its author did not send");
      return;
    }
    History history = histories.get(authors.proposal().get());
    check(
        history != null
            && history.proposer.equals(authors.proposer())
            && history.approvals.keySet().containsAll(approvers.subList(1, approvers.size())),
        epoch + " names an admin that did not propose or approve it");
    checkProposal(requireNonNull(history), change, old, slot);
  }

  private void checkProposal(History history, ConfigChange change, ClusterConfig old, long slot) {
    String epoch = "epoch " + change.epoch();
    ChangeAuthors authors = authorsOf(change);
    check(
        history.action instanceof ProposedAction.Change proposed
            && isAsProposed(change, proposed, old)
            && authors.setsTime() == proposed.time().isPresent(),
        epoch + " is not the change that was approved");
    long lapsesAt = history.proposal.lapsesAt();
    check(
        !history.isWithdrawn
            && !adminsEndedAnEpoch(history.epoch, old.epoch())
            && authors.time() < lapsesAt
            && authors.time() >= lapsesAt - 1000L * old.rules().approvals().proposalSeconds(),
        epoch + " began with a proposal that was not open");
    ClientId last = authors.approvers().get(authors.approvers().size() - 1);
    check(
        history.approvals.getOrDefault(last, List.of()).stream()
            .anyMatch(approval -> countAnswers(approval, change, old, slot) >= old.quorum()),
        epoch + " began without a quorum's fresh answers about it");
    recordIf(RareEvent.BYZANTINE_LAST_APPROVER, last.equals(SimKeys.FAULTY_ADMIN));
    recordIf(RareEvent.PROPOSAL_ACROSS_A_RECOVERY, history.epoch < old.epoch());
  }

  /**
   * Returns whether a change differs from the proposed one only in its epoch, start values and
   * first primary, and in the keys that recoveries have renewed in the meantime.
   */
  private boolean isAsProposed(ConfigChange made, ProposedAction.Change action, ClusterConfig old) {
    ConfigChange proposed = action.change();
    ClusterConfig proposedIn = sim.epochs().configAt(proposed.epoch() - 1);
    List<ConfigChange.Member> members = new ArrayList<>();
    for (ConfigChange.Member member : proposed.members()) {
      ReplicaId id = new ReplicaId(members.size());
      PublicKeys keys =
          member.keys().equals(proposedIn.keysOf(id)) ? old.member(id).keys() : member.keys();
      members.add(new ConfigChange.Member(member.address(), keys, member.usig(), 0));
    }
    return asAsked(made)
        .equals(new ConfigChange(
            made.epoch(),
            proposed.protocol(),
            proposed.f(),
            proposed.witnesses(),
            proposed.service(),
            proposed.usigForm(),
            proposed.checkpointInterval(),
            members,
            proposed.addedClients(),
            proposed.removedClients(),
            proposed.rules(),
            made.firstPrimary(),
            Optional.empty()));
  }

  /** Counts the replicas whose answers in an approval are about a change, and count at a slot. */
  private static long countAnswers(
      AdminCommand.Approve approval, ConfigChange change, ClusterConfig old, long slot) {
    Digest asked = Digest.of(asAsked(change).encode());
    return approval.answers().stream()
        .filter(answer -> answer.lastSlot() >= slot
            && answer.lastTime() >= authorsOf(change).time()
            && answer.isAbout(asked, old, SimKeys.SCHEME))
        .map(Readiness::replica)
        .distinct()
        .count();
  }

  /** Returns an executed change as replicas were asked about it: without what execution adds. */
  private static ConfigChange asAsked(ConfigChange change) {
    return change
        .withoutAuthors()
        .withStartValues(Collections.nCopies(change.members().size(), 0L));
  }

  /**
   * Checks that an epoch which no admin approved changes no client, rule or other replica's keys.
   */
  private void checkRecovery(ReplicaId recovered, ClusterConfig old, ClusterConfig next) {
    check(
        hasWatchdogs
            && next.clients().equals(old.clients())
            && next.rules().equals(old.rules())
            && next.size() == old.size()
            && old.replicas().stream()
                .filter(id -> !id.equals(recovered))
                .allMatch(id -> next.member(id).keys().equals(old.member(id).keys())),
        "epoch " + next.epoch() + " is more than a recovery, and no admin approved it");
  }

  @Override
  public void sent(Packet packet, boolean lost) {
    ClusterConfig cluster = packet.from().cluster();
    if (threshold == 1) {
      return;
    }
    if (cluster.isAdmin(packet.from().principal())) {
      onSentByAdmin(cluster, decode(packet));
    } else if (packet.to().principal() instanceof ClientId admin
        && cluster.isAdmin(admin)
        && sim.isCorrect(packet.from())) {
      onSentToAdmin(packet.from(), admin, decode(packet));
    }
  }

  @Override
  public void delivered(Packet packet) {}

  @Override
  public void rejected(SimEndpoint by, SimEndpoint peer, String reason) {}

  private void onSentByAdmin(ClusterConfig cluster, Encodable message) {
    if (message instanceof AdminMessage.AskState ask) {
      rootsByRequest.put(ask.want().id(), ask.want().root());
    } else if (message instanceof ToReplica.Submit submit) {
      Envelope envelope = submit.envelope();
      Bytes payload = envelope.operations().get(0).payload();
      if (!payload.isEmpty() && payload.byteAt(0) == AdminCommand.APPROVE) {
        approvalEnvelopes.add(new EnvelopeId(
            cluster.epoch(), envelope.header().session(), envelope.header().first()));
      }
    }
  }

  private void onSentToAdmin(SimEndpoint replica, ClientId admin, Encodable message) {
    ClusterConfig cluster = replica.cluster();
    if (message instanceof AdminMessage.StoredCheckpoints stored) {
      stored
          .checkpoints()
          .forEach(each ->
              slotsByRoot.put(each.checkpoint().root(), each.checkpoint().slot()));
    } else if (message instanceof AdminMessage.StatePieces pieces
        && !pieces.part().values().isEmpty()) {
      long slot =
          requireNonNull(slotsByRoot.get(rootsByRequest.get(pieces.part().id())));
      check(
          hasApprovedBackup(admin, slot),
          replica.principal() + " sent state to " + admin + " without an approved backup");
      events.add(RareEvent.APPROVED_BACKUP);
    } else if (message instanceof AdminMessage.Ready ready) {
      ViolationError.check(
          ready.readiness().lastSlot() < FAR_SLOT,
          ViolationError.Property.BOUND,
          () -> admin + " has made " + replica.principal() + " keep its bundles without end");
    } else if (message instanceof ToClient.Reply reply
        && !cluster.isWitness((ReplicaId) replica.principal())) {
      EnvelopeId envelope = new EnvelopeId(reply.epoch(), reply.session(), reply.first());
      // An executor replies from another history only if it has rolled the first one back.
      Digest history = reply.position().history();
      recordIf(
          RareEvent.ROLLED_BACK_APPROVAL,
          approvalEnvelopes.contains(envelope)
              && !executions
                  .computeIfAbsent(new Execution(envelope, replica.principal()), unused -> history)
                  .equals(history));
    }
  }

  /**
   * Returns whether an admin may have the checkpoint at a slot: enough admins have approved its
   * backup, and no change by admins has come between that backup's proposal and the slot.
   */
  private boolean hasApprovedBackup(ClientId admin, long slot) {
    return histories.values().stream()
        .anyMatch(history -> history.proposer.equals(admin)
            && history.action instanceof ProposedAction.Backup
            && changesSince(history.epoch)
                .noneMatch(change -> !isRecovery(change)
                    && sim.epochs().configAt(change.epoch()).startSlot() <= slot)
            && history.approvals.keySet().stream()
                        .filter(other -> !other.equals(admin))
                        .count()
                    + 1
                >= threshold);
  }

  /**
   * Returns whether a change by admins began any of the epochs after {@code from}, up to
   * {@code to}.
   */
  private boolean adminsEndedAnEpoch(long from, long to) {
    return changesSince(from).anyMatch(change -> change.epoch() <= to && !isRecovery(change));
  }

  private Stream<ConfigChange> changesSince(long epoch) {
    return sim.epochs().certificatesSince(epoch).stream()
        .map(each -> each.closing().change());
  }

  private Encodable decode(Packet packet) {
    return Packet.decode(
        sim.kit(packet.from().cluster().protocol()),
        packet.from().principal(),
        packet.to().principal(),
        packet.message());
  }

  private static boolean isRecovery(ConfigChange change) {
    return authorsOf(change).proposer().replica().isPresent();
  }

  private static ChangeAuthors authorsOf(ConfigChange change) {
    check(change.authors().isPresent(), "epoch " + change.epoch() + " has no authors");
    return change.authors().orElseThrow();
  }

  private void recordIf(RareEvent event, boolean happened) {
    if (happened) {
      events.add(event);
    }
  }

  private static void check(boolean holds, String detail) {
    ViolationError.check(holds, ViolationError.Property.VALID, () -> detail);
  }
}
