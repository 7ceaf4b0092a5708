package dev.tagma.internal.sim.byzantine;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ApprovalRules;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.Proposal;
import dev.tagma.internal.epoch.ProposedAction;
import dev.tagma.internal.epoch.Readiness;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.check.ApprovalOracle;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.network.ScriptedPeer;
import dev.tagma.internal.state.SystemKeys;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/**
 * A Byzantine admin in a cluster that needs two approvals. It tries to change the configuration,
 * fetch the state and start recoveries by itself, and to spoil the correct admins' proposals. It
 * has the keys of the Byzantine replicas too.
 */
public final class ByzantineAdmin extends ScriptedPeer {
  private static final ClientId SELF = SimKeys.FAULTY_ADMIN;

  /** Each of its commands takes a slot, so more than this would only wait in a queue. */
  private static final int MAX_OUTSTANDING = 4;

  /** A slot or a time that never comes. */
  private static final long NEVER = 1L << 50;

  private final Simulation sim;
  private final Scheduler scheduler;
  private final SplittableRandom random;
  private final ApprovalOracle oracle;
  private final Predicate<ReplicaId> isByzantine;
  private final SimClient client;

  /** Every answer that a replica has given it, about any change and in any epoch. */
  private final List<Readiness> answers = new ArrayList<>();

  /** How many steps it has scheduled for later. */
  private int plannedSteps;

  private int nonce;

  /**
   * Creates the admin, which must also be joined to the network.
   *
   * @param isByzantine selects the replicas of the latest epoch whose keys it has
   */
  public ByzantineAdmin(Simulation sim, ApprovalOracle oracle, Predicate<ReplicaId> isByzantine) {
    this.sim = sim;
    this.oracle = oracle;
    this.isByzantine = isByzantine;
    scheduler = sim.scheduler();
    random = scheduler.random();
    client = sim.newClient(SELF, 600_000);
  }

  /** Returns whether all its commands have ended, and it has no more planned. */
  public boolean isIdle() {
    return client.outstanding() == 0 && plannedSteps == 0;
  }

  /** Performs one random action. */
  public void act() {
    if (client.outstanding() >= MAX_OUTSTANDING || scheduler.chance(0.3)) {
      sendUnordered();
      return;
    }
    switch (random.nextInt(16)) {
      case 0 -> reconfigureAlone();
      case 1 -> proposeAndApproveOwn(takeover());
      case 2, 3 -> {
        proposeAndApproveOwn(new ProposedAction.Backup());
        later(random.nextInt(600_000), this::beginBackup);
      }
      case 4 -> proposeAndApproveOwn(new ProposedAction.Recovery(sim.cluster().replicas()));
      case 5, 6 -> beginBackup();
      case 7 ->
        pickProposal().ifPresent(proposal -> submit(new AdminCommand.Reject(proposal.id())));
      case 8 -> {
        if (scheduler.chance(0.4)) {
          IntStream.rangeClosed(0, Proposal.MAX_PER_ADMIN)
              .forEach(unused -> submit(new AdminCommand.Propose(takeover())));
        } else {
          submit(new AdminCommand.Approve(Digest.of(new Encoder().number(nonce++))));
        }
      }
      default -> pickProposal().ifPresent(this::approve);
    }
  }

  @Override
  public void received(Link link, byte[] message, MemoryPermit permit) {
    permit.release();
    if (message[0] != AdminMessage.ADMIN) {
      return;
    }
    AdminMessage answer = Decoder.decode(message, AdminMessage::read);
    if (answer instanceof AdminMessage.Ready ready) {
      answers.add(ready.readiness());
    } else if (answer instanceof AdminMessage.StoredCheckpoints stored) {
      stored
          .checkpoints()
          .forEach(each -> link.send(new AdminMessage.AskState(new PeerMessage.WantState(
                  nonce++, each.checkpoint().root(), List.of(SystemKeys.TIME)))
              .encode()));
    }
  }

  /** Sends the replicas one of the messages that need no ordering. */
  private void sendUnordered() {
    ClusterConfig cluster = sim.cluster();
    switch (random.nextInt(8)) {
      case 0 -> sendToAll(new AdminMessage.AskReady(takeover().change(), NEVER));
      case 1 -> sendToAll(new AdminMessage.StepDown(cluster.epoch(), sim.highestView()));
      case 2 -> sendToAll(new AdminMessage.AskStuck());
      case 3 -> askForRecovery(scheduler.pick(cluster.replicas()));
      default -> sendToAll(new AdminMessage.AskCheckpoints());
    }
  }

  /** Asks for a recovery, with the Byzantine replicas' grants repeated and the others' forged. */
  private void askForRecovery(ReplicaId target) {
    List<Signature> grants = new ArrayList<>();
    for (ReplicaId signer : sim.cluster().replicas()) {
      Signature permit =
          Signature.of(keyringFor(signer), signer, SignatureDomain.RECOVERY_GRANT, target);
      grants.addAll(Collections.nCopies(isByzantine.test(signer) ? 2 : 1, permit));
    }
    sendTo(target, new AdminMessage.AskRecovery(true, 0, grants).encode());
  }

  /** Sends the command of an admin that decides alone, in either kind of operation. */
  private void reconfigureAlone() {
    AdminCommand command = new AdminCommand.Reconfigure(takeover().change(), Integer.MAX_VALUE);
    Operation.Kind kind =
        random.nextBoolean() ? Operation.Kind.ADMIN_COMMAND : Operation.Kind.ADMIN_COMMAND_V2;
    client.call(new Operation(kind, Bytes.of(command.encode())), oracle.watch(SELF, command));
  }

  /**
   * Returns a change that lowers the threshold to 1, and may revoke the correct admins. Each
   * differs from the last in the proposals' lifetime, so that it makes a new proposal.
   */
  private ProposedAction.Change takeover() {
    ClusterConfig cluster = sim.cluster();
    ConfigBuilder builder = new ConfigBuilder(cluster);
    builder.setRules(
        cluster.rules().withApprovals(new ApprovalRules(OptionalInt.of(1), 1 + nonce++)));
    if (random.nextBoolean()) {
      List.of(SimKeys.ADMIN, SimKeys.SECOND_ADMIN).forEach(builder::removeClient);
    }
    return ProposedAction.Change.of(
        cluster, builder.buildChange(), List.of(), true, OptionalLong.empty());
  }

  /** Asks for a checkpoint, and then for the state, whether or not it got the checkpoint. */
  private void beginBackup() {
    client.call(
        new AdminCommand.Checkpoint().toOperation(),
        outcome ->
            later(random.nextInt(100_000), () -> sendToAll(new AdminMessage.AskCheckpoints())));
  }

  private void proposeAndApproveOwn(ProposedAction action) {
    AdminCommand command = new AdminCommand.Propose(action);
    client.call(
        command.toOperation(),
        oracle
            .watch(SELF, command)
            .andThen(outcome -> ApprovalOracle.result(outcome).ifPresent(this::approve)));
  }

  /** Picks a correct admin's proposal: mostly the latest, and otherwise any, from any epoch. */
  private Optional<Proposal> pickProposal() {
    List<Proposal> others = oracle.proposals().stream()
        .filter(each -> !each.proposer().equals(SELF))
        .toList();
    return others.isEmpty()
        ? Optional.empty()
        : Optional.of(
            scheduler.chance(0.7) ? others.get(others.size() - 1) : scheduler.pick(others));
  }

  /** Approves a proposal. For a change, it first asks the replicas, and may let the answers age. */
  private void approve(Proposal proposal) {
    ClusterConfig cluster = sim.cluster();
    if (!(proposal.action() instanceof ProposedAction.Change proposed)
        || !cluster.replicas().containsAll(proposed.keepKeys())) {
      submit(new AdminCommand.Approve(proposal.id()));
      return;
    }
    ReplicaId firstPrimary =
        new ReplicaId(random.nextInt(proposed.change().members().size()));
    ConfigChange change = proposed.forEpoch(cluster, firstPrimary);
    sendToAll(new AdminMessage.AskReady(change, scheduler.chance(0.8) ? NEVER : sim.highestSlot()));
    later(
        random.nextInt(scheduler.chance(0.7) ? 80_000 : 1_500_000),
        () -> submit(new AdminCommand.Approve(
            proposal.id(), firstPrimary, chooseAnswers(cluster, Digest.of(change.encode())))));
  }

  /**
   * Returns answers about a change, or at times about any changes. Each Byzantine replica's answer
   * is a lie, and some correct replicas' answers are left out or forged.
   */
  private List<Readiness> chooseAnswers(ClusterConfig asked, Digest change) {
    boolean ofAnyChange = scheduler.chance(0.1);
    Map<ReplicaId, Readiness> chosen = new TreeMap<>();
    answers.stream()
        .filter(answer -> ofAnyChange || answer.isAbout(change, asked, SimKeys.SCHEME))
        .forEach(answer -> chosen.put(answer.replica(), answer));
    for (ReplicaId replica : sim.cluster().replicas()) {
      if (isByzantine.test(replica) || scheduler.chance(0.15)) {
        long lie = scheduler.pick(List.of(0L, 0L, 1L, 100_000L));
        chosen.put(
            replica,
            Readiness.sign(
                keyringFor(replica),
                replica,
                change,
                Integer.MAX_VALUE,
                NEVER,
                "",
                Collections.nCopies(asked.size(), lie)));
      } else if (scheduler.chance(0.2)) {
        chosen.remove(replica);
      }
    }
    return List.copyOf(chosen.values());
  }

  /** Returns a keyring that signs in a replica's name, validly only if the replica is Byzantine. */
  private Keyring keyringFor(ReplicaId replica) {
    return isByzantine.test(replica)
        ? sim.keyring(replica)
        : sim.keyring(SELF).withPrincipal(replica);
  }

  private void submit(AdminCommand command) {
    client.call(command.toOperation(), oracle.watch(SELF, command));
  }

  private void later(long micros, Runnable step) {
    plannedSteps++;
    scheduler.after(micros, () -> {
      plannedSteps--;
      step.run();
    });
  }

  private void sendToAll(AdminMessage message) {
    sim.cluster().replicas().forEach(replica -> sendTo(replica, message.encode()));
  }
}
