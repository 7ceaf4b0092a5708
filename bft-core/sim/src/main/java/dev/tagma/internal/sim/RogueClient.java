package dev.tagma.internal.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.Caller;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.epoch.Draft;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToReplica;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/**
 * A faulty client with real keys. It gives replicas different operations under one number, skips
 * numbers, tells only the backups, claims to have told all, replays what it said, also in a later
 * epoch, forges, and plays the admin.
 */
final class RogueClient extends Puppet {
  private final Simulation sim;
  private final Scheduler scheduler;
  private final Workload workload;

  private final List<Envelope> sent = new ArrayList<>();
  private SessionId session = new SessionId(1, 0);
  private long next;

  RogueClient(Simulation sim, Workload workload) {
    this.sim = sim;
    this.workload = workload;
    scheduler = sim.scheduler();
  }

  void act() {
    Keyring keyring = sim.keyring(SimKeys.ROGUE);
    switch (scheduler.random().nextInt(10)) {
      case 0 -> {
        session = new SessionId(
            scheduler.chance(0.8) ? 1 : 1_000_000, scheduler.random().nextLong());
        next = 0;
      }
      case 1 -> List.of(command(next), command(next++)).forEach(this::tellSome);
      case 2 -> tellSome(command(next + 2));
      case 3 -> tellSome(sent.isEmpty() ? command(next++) : scheduler.pick(sent));
      // A forged command is issued to nobody, so the checks would notice if it ran.
      case 4 -> tellSome(sign(next, Oracle.forgedCommand(), sim.keyring(SimKeys.READER)));
      case 5 ->
        tellSome(() -> new ToReplica.Ask(
            session, next, sim.executed(0) + scheduler.random().nextInt(3), true));
      case 6 -> tellSome(sign(next++, usurpation(), keyring));
      default -> tellSome(command(next++));
    }
  }

  private Operation usurpation() {
    Cluster cluster = sim.cluster();
    Draft draft = new Draft(cluster);
    draft.admit(new Cluster.Client(
        SimKeys.ROGUE, Caller.Role.ADMIN, requireNonNull(cluster.keysOf(SimKeys.ROGUE))));
    return new Decree.Reconfigure(draft.change(), Integer.MAX_VALUE).toOperation();
  }

  private Envelope command(long first) {
    return sign(first, workload.command(scheduler), sim.keyring(SimKeys.ROGUE));
  }

  private Envelope sign(long first, Operation operation, Keyring signer) {
    Envelope.Header header = new Envelope.Header(
        SimKeys.ROGUE, session, first, scheduler.chance(0.8) ? first : 0, scheduler.chance(0.2));
    Envelope envelope = Envelope.sign(header, List.of(operation), signer);
    sent.add(envelope);
    return envelope;
  }

  private void tellSome(Envelope envelope) {
    tellSome(() -> scheduler.chance(0.2)
        ? new ToReplica.Share(envelope)
        : new ToReplica.Submit(scheduler.chance(0.5), envelope));
  }

  private void tellSome(Supplier<ToReplica> message) {
    for (ReplicaId replica : sim.cluster().replicas()) {
      if (scheduler.chance(0.5)) {
        say(replica, message.get().encode());
      }
    }
  }
}
