package dev.tagma.internal.execution.reconfig;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.ApprovalRules;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ChangeAuthors;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.Proposal;
import dev.tagma.internal.epoch.ProposedAction;
import dev.tagma.internal.epoch.Readiness;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.SystemKeys;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/**
 * Tests what three admins can do under a threshold of two, with commands that no stock client
 * sends. The admin {@code eve} is the faulty one.
 */
class ProposalExecutorTest {
  private static final ClientId ANN = SimKeys.ADMIN;
  private static final ClientId BO = new ClientId("bo");
  private static final ClientId EVE = new ClientId("eve");
  private static final ClientId TIMER = new ClientId("timer");
  private static final ReplicaId R0 = new ReplicaId(0);
  private static final ReplicaId R1 = new ReplicaId(1);
  private static final ReplicaId R2 = new ReplicaId(2);
  private static final long WEEK_MILLIS = 7 * 86_400_000L;

  private final SimKeys keys =
      new SimKeys(ProtocolKind.MINBFT, 1, 0, CheckpointInterval.DEFAULT, UsigForm.SIGNATURE);
  private final LayeredState state = new LayeredState(new MemoryStore(new CrashPoint()));
  private ClusterConfig cluster;
  private long slot;
  private long time = 1_000_000;

  ProposalExecutorTest() {
    ConfigBuilder builder = new ConfigBuilder(keys.cluster());
    builder.putClient(new ClusterConfig.Client(BO, Caller.Role.ADMIN, keys.newKeys()));
    builder.putClient(new ClusterConfig.Client(EVE, Caller.Role.ADMIN, keys.newKeys()));
    builder.putClient(new ClusterConfig.Client(TIMER, Caller.Role.BACKUP, keys.newKeys()));
    cluster = builder.build();
  }

  @Test
  void theSecondApprovalEndsTheEpochAndTheChangeNamesItsAuthors() {
    Proposal proposal = propose(ANN, change(builder -> builder.removeClient(EVE)));
    assertThat(closingChange()).isEmpty();

    done(run(BO, lastApproval(proposal)));

    ConfigChange made = closingChange().orElseThrow();
    assertThat(made.applyTo(cluster).admins()).containsExactly(ANN, BO);
    assertThat(made.authors())
        .contains(
            new ChangeAuthors(ANN, List.of(ANN, BO), Optional.of(proposal.id()), time, false));
    assertThat(made.members())
        .extracting(ConfigChange.Member::usigStart)
        .containsExactly(100L, 100L, 100L);
  }

  @Test
  void oneAdminCanNeitherReconfigureNorApproveTwice() {
    ProposedAction.Change takeover = change(builder -> builder.setRules(withThreshold(1)));
    assertThat(run(EVE, new AdminCommand.Reconfigure(takeover.change(), Integer.MAX_VALUE))
            .kind())
        .isEqualTo(Result.Kind.DENIED);

    Proposal proposal = propose(EVE, takeover);
    assertFails(run(EVE, lastApproval(proposal)), "has already approved");
    assertThat(propose(EVE, takeover)).isEqualTo(proposal);
    for (ClientId other : List.of(TIMER, SimKeys.FAULTY_CLIENT)) {
      assertThat(run(other, lastApproval(proposal)).kind()).isEqualTo(Result.Kind.DENIED);
    }
    assertThat(closingChange()).isEmpty();

    done(run(BO, lastApproval(proposal)));
    assertThat(closingChange().orElseThrow().applyTo(cluster).approvalsNeeded()).isEqualTo(1);
  }

  @Test
  void aCompetingProposalLapsesWithTheEpochAndItsIdNamesNothingLater() {
    ProposedAction.Change revoke = change(builder -> builder.removeClient(SimKeys.READER));
    Proposal loser = propose(EVE, revoke);
    done(run(BO, lastApproval(propose(ANN, change(builder -> {})))));
    assertFails(run(BO, lastApproval(loser)), "another change has come first");
    assertFails(
        run(EVE, new AdminCommand.Propose(new ProposedAction.Backup())),
        "another change has come first");
    enterNextEpoch();

    assertThat(openIds()).isEmpty();
    assertFails(run(EVE, new AdminCommand.Propose(revoke)), "the cluster is in epoch 2");
    propose(EVE, change(builder -> builder.removeClient(SimKeys.READER)));
    assertFails(run(BO, new AdminCommand.Approve(loser.id())), "no open proposal");
  }

  @Test
  void underVersion1AnyAdminUpgradesAndTheUpgradeAsksForAMajority() {
    ConfigBuilder old = new ConfigBuilder(cluster);
    old.removeClient(TIMER);
    old.setRules(ExecutionRules.VERSION_1);
    cluster = old.build();
    assertFails(
        run(ANN, new AdminCommand.Propose(new ProposedAction.Backup())),
        "run 'tagma admin upgrade' first");

    done(run(EVE, new AdminCommand.Reconfigure(change(ConfigBuilder::upgrade).change(), slot + 1)));

    assertThat(closingChange().orElseThrow().authors().orElseThrow().approvers())
        .containsExactly(EVE);
    enterNextEpoch();
    assertThat(cluster.approvalsNeeded()).isEqualTo(2);
  }

  @Test
  void theTimeIsSetBackOnlyAtTheLastApprovalAndToTheProposedValue() {
    EpochCloser closer = new EpochCloser(cluster, state);
    AdminCommandExecutor executor =
        new AdminCommandExecutor(cluster, SimKeys.SCHEME, state, closer);
    ProposedAction action = ProposedAction.Change.of(
        cluster, change(builder -> {}).change(), List.of(), false, OptionalLong.of(77));
    Proposal proposal = Decoder.decode(
        done(executor.run(new AdminCommand.Propose(action).toOperation(), ANN, slot, time)),
        Proposal::read);
    assertThat(closer.consumeNewTime()).isEmpty();

    done(executor.run(lastApproval(proposal).toOperation(), BO, slot, time));
    assertThat(closer.consumeNewTime()).hasValue(77);
  }

  @Test
  void aProposalLapsesAfterItsLifetime() {
    Proposal proposal = propose(ANN, change(builder -> {}));
    time += WEEK_MILLIS - 1;
    assertThat(openIds()).containsExactly(proposal.id());
    time++;
    assertFails(run(BO, lastApproval(proposal)), "no open proposal");
  }

  /** Any replica can force epochs, so it could otherwise keep the admins from ever replacing it. */
  @Test
  void aProposalOutlastsARecoveryAndKeepsTheFreshKeys() {
    Proposal proposal = propose(ANN, change(builder -> builder.removeClient(EVE)));
    PublicKeys fresh = recover(R2);

    done(run(BO, lastApproval(proposal)));

    ClusterConfig next = closingChange().orElseThrow().applyTo(cluster);
    assertThat(next.admins()).containsExactly(ANN, BO);
    assertThat(next.member(R2).keys()).isEqualTo(fresh);
  }

  @Test
  void aProposalCannotHideThatItWouldBringBackKeysOrEvictSessions() {
    ProposedAction.Change plain = change(builder -> {});
    ProposedAction pinsKeys = new ProposedAction.Change(
        plain.change(), List.of(R0, R1), List.of(), false, OptionalLong.empty());
    assertFails(run(EVE, new AdminCommand.Propose(pinsKeys)), "not in the form");

    ConfigChange same = plain.change();
    ConfigChange removesAndAdds = new ConfigChange(
        same.epoch(),
        same.protocol(),
        same.f(),
        same.witnesses(),
        same.service(),
        same.usigForm(),
        same.checkpointInterval(),
        same.members(),
        List.of(cluster.clients().get(SimKeys.READER)),
        List.of(SimKeys.READER),
        same.rules(),
        R0,
        Optional.empty());
    assertFails(
        run(
            EVE,
            new AdminCommand.Propose(ProposedAction.Change.of(
                cluster, removesAndAdds, List.of(), false, OptionalLong.empty()))),
        "not in the form");
  }

  /** A start value that is far off would stop a correct replica for good. */
  @Test
  void theLastApproverCannotChooseStartValuesOrSkipTheReplicas() {
    Proposal proposal = propose(ANN, change(builder -> builder.removeClient(SimKeys.READER)));
    Proposal other = propose(EVE, change(builder -> {}));
    Readiness real = answer(proposal, R1, "", 100, slot + 100);
    Readiness faultyReplica = answer(proposal, R0, "", 0, slot + 100);
    List<Readiness> worthless = List.of(
        new Readiness(
            real.lastSlot(),
            real.lastTime(),
            "",
            List.of(1L << 50, 1L << 50, 1L << 50),
            real.signature()),
        answer(other, R1, "", 100, slot + 100),
        answer(proposal, R1, "", 100, slot),
        faultyReplica);
    for (Readiness second : worthless) {
      assertFails(
          run(EVE, new AdminCommand.Approve(proposal.id(), R0, List.of(faultyReplica, second))),
          "only 1 replicas");
    }

    Readiness objection = answer(proposal, R1, "no jar", 100, slot + 100);
    assertFails(
        run(EVE, new AdminCommand.Approve(proposal.id(), R0, List.of(faultyReplica, objection))),
        "no jar");
    Readiness farAhead = answer(proposal, R1, "", 50_000, slot + 100);
    assertFails(
        run(EVE, new AdminCommand.Approve(proposal.id(), R0, List.of(faultyReplica, farAhead))),
        "disagree on the counter of replica 2");
    assertThat(closingChange()).isEmpty();
  }

  @Test
  void theLastApproverCannotLeaveOutAReplicaThatIsToGetNewKeys() {
    Proposal proposal = propose(
        ANN,
        change(builder -> builder.setMember(R2, cluster.member(R2).address(), keys.newKeys())));
    assertFails(
        run(
            EVE,
            new AdminCommand.Approve(
                proposal.id(),
                R0,
                List.of(
                    answer(proposal, R0, "", 100, slot + 100),
                    answer(proposal, R1, "", 100, slot + 100)))),
        "replica 2 did not answer, and must confirm");
    done(run(EVE, lastApproval(proposal)));
  }

  @Test
  void aProposalCannotSilenceAReplicaThatStaysOrKeepACounterUnderAnotherBackEnd() {
    ConfigChange same = change(builder -> {}).change();
    assertFails(
        run(
            EVE,
            new AdminCommand.Propose(
                ProposedAction.Change.of(cluster, same, List.of(R1), false, OptionalLong.empty()))),
        "not in the form");
    UsigPin relabelled = new UsigPin(UsigBackend.TPM2, cluster.member(R1).usig().key(), 0);
    assertFails(
        run(EVE, new AdminCommand.Propose(change(builder -> builder.setUsigPin(R1, relabelled)))),
        "replica 1 cannot keep its counter");
  }

  /** U+0870 is a letter for JDK 25 and not for JDK 17, and U+0378 is one for neither. */
  @Test
  void whetherAServicesNameIsAcceptedDoesNotDependOnTheJdk() {
    for (String name : List.of("a\u0870", "a\u0378")) {
      propose(EVE, change(builder -> builder.setService(new ServiceSpec(name, Optional.empty()))));
    }
    assertFails(
        run(
            EVE,
            new AdminCommand.Propose(change(
                builder -> builder.setService(new ServiceSpec("a\u2028", Optional.empty()))))),
        "name is not valid");
    ConfigBuilder builder = new ConfigBuilder(cluster);
    builder.removeClient(TIMER);
    builder.setRules(ExecutionRules.VERSION_1);
    builder.setService(new ServiceSpec("a\u0870", Optional.empty()));
    assertFails(
        run(EVE, new AdminCommand.Reconfigure(ConfigChange.between(cluster, builder.build()), 0)),
        "cannot be lowered");
  }

  @Test
  void aFaultyReplicaCannotFailAnApprovalWithAnAnswerThatExpires() {
    Proposal proposal = propose(ANN, change(builder -> {}));
    done(run(
        BO,
        new AdminCommand.Approve(
            proposal.id(),
            R0,
            List.of(
                answer(proposal, R0, "", 100, slot + 100),
                answer(proposal, R1, "", 100, slot + 100),
                answer(proposal, R2, "", 100, slot)))));
    assertThat(closingChange()).isPresent();
  }

  @Test
  void aForcedProposalGoesAheadOverAnObjection() {
    ConfigChange change = change(builder -> {}).change();
    Proposal proposal = propose(
        ANN, ProposedAction.Change.of(cluster, change, List.of(), true, OptionalLong.empty()));
    done(run(
        BO,
        new AdminCommand.Approve(
            proposal.id(),
            R0,
            List.of(
                answer(proposal, R0, "never", 100, slot + 100),
                answer(proposal, R1, "", 100, slot + 100)))));
    assertThat(closingChange()).isPresent();
  }

  @Test
  void oneRejectionBlocksNothingButAWithdrawalOrTwoRejectionsDo() {
    Proposal revoke = propose(ANN, change(builder -> builder.removeClient(EVE)));
    Proposal withdrawn = propose(BO, new ProposedAction.Backup());
    Proposal unwanted = propose(EVE, new ProposedAction.Backup());
    done(run(EVE, new AdminCommand.Reject(revoke.id())));
    done(run(EVE, new AdminCommand.Reject(revoke.id())));
    done(run(BO, new AdminCommand.Reject(withdrawn.id())));
    done(run(ANN, new AdminCommand.Reject(unwanted.id())));
    assertThat(openIds()).containsExactly(revoke.id(), unwanted.id());
    done(run(BO, new AdminCommand.Reject(unwanted.id())));
    assertThat(openIds()).containsExactly(revoke.id());
  }

  @Test
  void aRejectionTakesBackAnApproval() {
    ConfigBuilder builder = new ConfigBuilder(cluster);
    builder.setRules(withThreshold(3));
    builder.putClient(
        new ClusterConfig.Client(new ClientId("di"), Caller.Role.ADMIN, keys.newKeys()));
    cluster = builder.build();
    Proposal proposal = propose(ANN, new ProposedAction.Backup());
    done(run(BO, new AdminCommand.Approve(proposal.id())));
    done(run(BO, new AdminCommand.Reject(proposal.id())));
    done(run(EVE, new AdminCommand.Approve(proposal.id())));
    assertThat(run(ANN, new AdminCommand.Checkpoint()).kind()).isEqualTo(Result.Kind.DENIED);

    done(run(BO, new AdminCommand.Approve(proposal.id())));
    done(run(ANN, new AdminCommand.Checkpoint()));
  }

  @Test
  void oneAdminsProposalsCannotCrowdOutAnothers() {
    for (int i = 0; i <= Proposal.MAX_PER_ADMIN; i++) {
      ProposedAction action = ProposedAction.Change.of(
          cluster, change(builder -> {}).change(), List.of(), false, OptionalLong.of(i));
      assertThat(run(EVE, new AdminCommand.Propose(action)).kind())
          .isEqualTo(i < Proposal.MAX_PER_ADMIN ? Result.Kind.DONE : Result.Kind.FAILED);
    }
    propose(ANN, new ProposedAction.Backup());
    assertThat(openIds()).hasSize(Proposal.MAX_PER_ADMIN + 1);
  }

  @Test
  void anApprovedBackupCoversOnlyItsProposerAndTheCheckpointsSoonAfterItBegins() {
    assertThat(run(EVE, new AdminCommand.Checkpoint()).kind()).isEqualTo(Result.Kind.DENIED);
    done(run(
        BO, new AdminCommand.Approve(propose(EVE, new ProposedAction.Backup()).id())));
    assertThat(mayFetch(EVE)).isFalse();
    assertThat(run(BO, new AdminCommand.Checkpoint()).kind()).isEqualTo(Result.Kind.DENIED);

    done(run(EVE, new AdminCommand.Checkpoint()));
    assertThat(List.of(mayFetch(EVE), mayFetch(BO))).containsExactly(true, false);
    time += Grants.BACKUP_MILLIS - 1;
    done(run(EVE, new AdminCommand.Checkpoint()));
    assertThat(mayFetch(EVE)).isTrue();
    time++;
    assertThat(mayFetch(EVE)).isFalse();
    assertThat(run(EVE, new AdminCommand.Checkpoint()).kind()).isEqualTo(Result.Kind.DENIED);
  }

  @Test
  void permissionsLapseWithAnAdminsChange() {
    done(run(
        BO, new AdminCommand.Approve(propose(EVE, new ProposedAction.Backup()).id())));
    done(run(
        BO,
        new AdminCommand.Approve(
            propose(EVE, new ProposedAction.Recovery(List.of(R1))).id())));
    done(run(BO, lastApproval(propose(ANN, change(builder -> {})))));
    assertFails(run(TIMER, new AdminCommand.Checkpoint()), "another change has come first");
    enterNextEpoch();
    assertThat(run(EVE, new AdminCommand.Checkpoint()).kind()).isEqualTo(Result.Kind.DENIED);
    assertThat(mayRecover(R1)).isFalse();
  }

  @Test
  void theRoleBackupCausesAtMostOneCheckpointASecondAndDoesNothingElse() {
    done(run(TIMER, new AdminCommand.Checkpoint()));
    assertThat(mayFetch(TIMER)).isTrue();
    assertThat(run(TIMER, new AdminCommand.EndBackup()).kind()).isEqualTo(Result.Kind.DENIED);
    assertThat(run(TIMER, new AdminCommand.Checkpoint()).kind()).isEqualTo(Result.Kind.SUSPENDED);
    time += Grants.CHECKPOINT_GAP_MILLIS;
    done(run(TIMER, new AdminCommand.Checkpoint()));
    assertThat(run(TIMER, new AdminCommand.Propose(new ProposedAction.Backup())).kind())
        .isEqualTo(Result.Kind.DENIED);
  }

  @Test
  void anApprovedRecoveryIsGoodForOneRecoveryOfEachReplicaThatItNames() {
    Proposal proposal = propose(EVE, new ProposedAction.Recovery(List.of(R1, R2)));
    assertThat(mayRecover(R1)).isFalse();
    done(run(BO, new AdminCommand.Approve(proposal.id())));
    // The grants must not disturb the entries in which key renewals are counted.
    assertThat(RenewalRecord.load(R1, cluster, state).votes()).isEmpty();
    recover(R1);
    assertThat(List.of(mayRecover(R0), mayRecover(R1), mayRecover(R2)))
        .containsExactly(false, false, true);
    time += Grants.RECOVERY_MILLIS;
    assertThat(mayRecover(R2)).isFalse();
  }

  @Test
  void theDefaultThresholdFollowsTheAdminsAndAFixedOneMustStayReachable() {
    assertThat(IntStream.rangeClosed(1, 5).map(ApprovalRules.DEFAULT::needed))
        .containsExactly(1, 2, 2, 3, 3);
    assertThatThrownBy(() -> change(builder -> {
          builder.setRules(withThreshold(3));
          builder.removeClient(EVE);
        }))
        .hasMessageContaining("3 approvals cannot come from 2 admins");
  }

  private ExecutionRules withThreshold(int threshold) {
    return cluster.rules().withApprovals(new ApprovalRules(OptionalInt.of(threshold), 3_600));
  }

  private ProposedAction.Change change(Consumer<ConfigBuilder> edit) {
    ConfigBuilder builder = new ConfigBuilder(cluster);
    edit.accept(builder);
    return ProposedAction.Change.of(
        cluster, builder.buildChange(), List.of(), false, OptionalLong.empty());
  }

  private Result run(ClientId client, AdminCommand command) {
    return new AdminCommandExecutor(cluster, SimKeys.SCHEME, state, new EpochCloser(cluster, state))
        .run(command.toOperation(), client, ++slot, time);
  }

  private Proposal propose(ClientId admin, ProposedAction action) {
    return Decoder.decode(done(run(admin, new AdminCommand.Propose(action))), Proposal::read);
  }

  private List<Digest> openIds() {
    return Decoder.decode(
        done(run(ANN, new AdminCommand.ListProposals())), in -> in.list(100, Digest::read));
  }

  /** Returns an approval with the answers of all replicas, each of which is ready. */
  private AdminCommand lastApproval(Proposal proposal) {
    return new AdminCommand.Approve(
        proposal.id(),
        R0,
        cluster.replicas().stream()
            .map(replica -> answer(proposal, replica, "", 100, slot + 100))
            .toList());
  }

  /** Returns a replica's signed answer, in which every counter stands at the same value. */
  private Readiness answer(
      Proposal proposal, ReplicaId replica, String objection, long counter, long lastSlot) {
    ConfigChange change = ((ProposedAction.Change) proposal.action()).forEpoch(cluster, R0);
    return Readiness.sign(
        keys.keyring(cluster, replica),
        replica,
        Digest.of(change.encode()),
        lastSlot,
        time + Readiness.LIFETIME_MILLIS,
        objection,
        Collections.nCopies(3, counter));
  }

  /** Ends the epoch as a replica's recovery does, and returns the replica's fresh keys. */
  private PublicKeys recover(ReplicaId replica) {
    ConfigBuilder builder = new ConfigBuilder(cluster);
    builder.setMember(replica, cluster.member(replica).address(), keys.newKeys());
    new EpochCloser(cluster, state)
        .close(
            builder.buildChange(),
            new ChangeAuthors(ClientId.of(replica), List.of(), Optional.empty(), time, false),
            OptionalLong.empty());
    enterNextEpoch();
    return cluster.member(replica).keys();
  }

  private Optional<ConfigChange> closingChange() {
    return new EpochCloser(cluster, state).closingChange();
  }

  private void enterNextEpoch() {
    cluster = closingChange().orElseThrow().applyTo(cluster);
  }

  private boolean mayFetch(ClientId client) {
    state.put(SystemKeys.TIME, new Encoder().number(time).toBytes());
    return Grants.mayFetch(cluster, client, key -> Optional.ofNullable(state.get(key)));
  }

  private boolean mayRecover(ReplicaId replica) {
    return Grants.mayRecover(cluster, replica, time, key -> Optional.ofNullable(state.get(key)));
  }

  private static Bytes done(Result result) {
    assertThat(result.kind()).as(result.payload().toUtf8()).isEqualTo(Result.Kind.DONE);
    return result.payload();
  }

  private static void assertFails(Result result, String reason) {
    assertThat(result.kind()).isEqualTo(Result.Kind.FAILED);
    assertThat(result.payload().toUtf8()).contains(reason);
  }
}
