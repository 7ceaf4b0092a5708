package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToReplica;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/**
 * A faulty client with real keys. It gives replicas different operations under one number, skips
 * numbers, tells only the backups, claims to have told all, replays what it said, and forges.
 */
final class RogueClient extends Puppet {
  private final Simulation sim;
  private final Scheduler scheduler;
  private final Workload workload;
  private final Keyring keyring;
  private final List<Envelope> sent = new ArrayList<>();
  private SessionId session = new SessionId(1, 0);
  private long next;

  RogueClient(Simulation sim, Workload workload) {
    this.sim = sim;
    this.workload = workload;
    scheduler = sim.scheduler();
    keyring = sim.keys().keyring(SimKeys.ROGUE);
  }

  void act() {
    switch (scheduler.random().nextInt(9)) {
      case 0 -> {
        session = new SessionId(
            scheduler.chance(0.8) ? 1 : 1_000_000, scheduler.random().nextLong());
        next = 0;
      }
      case 1 -> List.of(sign(next, keyring), sign(next++, keyring)).forEach(this::tellSome);
      case 2 -> tellSome(sign(next + 2, keyring));
      case 3 -> tellSome(sent.isEmpty() ? sign(next++, keyring) : scheduler.pick(sent));
      case 4 -> tellSome(sign(next, sim.keys().keyring(SimKeys.READER)));
      case 5 ->
        tellSome(() -> new ToReplica.Ask(
            session, next, sim.executed(0) + scheduler.random().nextInt(3), true));
      default -> tellSome(sign(next++, keyring));
    }
  }

  private Envelope sign(long first, Keyring signer) {
    Envelope.Header header = new Envelope.Header(
        SimKeys.ROGUE, session, first, scheduler.chance(0.8) ? first : 0, scheduler.chance(0.2));
    // A forged command is issued to nobody, so the checks would notice if it ran.
    Operation operation =
        signer.equals(keyring) ? workload.command(scheduler) : Oracle.forgedCommand();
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
    for (ReplicaId replica : sim.keys().cluster().replicas()) {
      if (scheduler.chance(0.5)) {
        say(replica, message.get().encode());
      }
    }
  }
}
