package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.Complaint;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.sim.Oracle;
import dev.tagma.internal.sim.Scheduler;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.Simulation;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * A simulated MinBFT cluster for a scripted schedule. Replicas are correct until the script takes
 * one over. Each step returns once all that follows from it has happened. Timers are long unless a
 * test asks otherwise, so that views change when the script says.
 */
final class Script {
  static final int INTERVAL = 4;
  static final int WINDOW = 16;

  private static final long LONG_TIMEOUT_MILLIS = 40_000;

  final Oracle oracle = new Oracle();
  final Simulation sim;
  final SimClient client;
  final Wires wires;

  private final Map<String, Operation> named = new HashMap<>();

  /** Makes a cluster whose replicas have not started. */
  Script(int f, long seed, Cadence cadence, long timeoutMillis) {
    sim = new Simulation(
        new Scheduler(seed),
        new SimKeys(ProtocolKind.MINBFT, f, cadence, UsigForm.HMAC),
        timeoutMillis,
        () -> oracle.service(true));
    client = sim.newClient(SimKeys.WRITERS.get(0), 600_000);
    wires = new Wires(sim.network());
  }

  Script(int f, long seed, Cadence cadence) {
    this(f, seed, cadence, LONG_TIMEOUT_MILLIS);
  }

  Script(int f) {
    this(f, 1, new Cadence(INTERVAL, Cadence.MAX_BYTES));
  }

  /** Returns a cluster of three with a checkpoint after so many slots. */
  static Script withInterval(int slots) {
    return new Script(1, 1, new Cadence(slots, Cadence.MAX_BYTES));
  }

  /** Returns a cluster with the timers that users get. */
  static Script withTimers(int f) {
    return new Script(
        f, 1, new Cadence(INTERVAL, Cadence.MAX_BYTES), Environment.DEFAULT_TIMEOUT_MILLIS);
  }

  Script start(int... replicas) {
    IntStream.of(replicas).forEach(index -> sim.replica(index).start());
    return this;
  }

  /** Completes writes, each in a slot of its own. */
  void write(int count) {
    for (int i = 0; i < count; i++) {
      complete(oracle.write(client, false, 10));
    }
  }

  void complete(SimClient.Pending call) {
    assertThat(sim.await(call)).isInstanceOf(Outcome.Done.class);
  }

  /** Lets everything that is going to happen, happen. */
  void settle() {
    sim.scheduler().runFor(1_200);
    oracle.verify();
  }

  /** Ends the faults of the network, and has the correct replicas agree on a further write. */
  void finish() {
    wires.heal();
    write(1);
    sim.awaitAgreement();
    oracle.verify();
  }

  /** Cuts a replica off from the other replicas, and not from clients. */
  void isolate(int index) {
    wires.drop(index + ">*").drop("*>" + index);
  }

  /** Hands replicas f+1 complaints of a view, as if that many timers had run out. */
  void depose(long view, int... replicas) {
    byte[] complaints = new PeerMessage.Complained(cluster().replicas().stream()
            .limit(cluster().f() + 1L)
            .map(id -> Complaint.sign(sim.keys().keyring(id), id, view))
            .toList())
        .encode();
    sim.scheduler().runFor(1);
    IntStream.of(replicas).forEach(index -> sim.replica(index).hearFromAPeer(complaints));
    settle();
  }

  /** Sends replicas commands with these names, one by one, from clients that never retry. */
  void submit(String names, int... replicas) {
    Actor sender = actor(SimKeys.WRITERS.get(1));
    for (String name : names.split(" ", -1)) {
      sender.sendBytes(new ToReplica.Submit(false, envelope(name)).encode(), replicas);
      sim.scheduler().runFor(50);
    }
    settle();
  }

  /** Returns the names of the commands that correct replicas have executed, in order. */
  String order() {
    return named.keySet().stream()
        .filter(name -> oracle.placeOf(named.get(name)) > 0)
        .sorted(Comparator.comparingLong(name -> oracle.placeOf(named.get(name))))
        .collect(Collectors.joining(" "));
  }

  /** Returns a new session's first command. */
  Envelope envelope(String name) {
    ClientId owner = SimKeys.WRITERS.get(1);
    named.put(name, oracle.issue(null, false, 0));
    Envelope.Header header =
        new Envelope.Header(owner, new SessionId(1, sim.scheduler().random().nextLong()), 0, 0);
    return Envelope.sign(header, List.of(named.get(name)), sim.keys().keyring(owner));
  }

  static Batch batch(long time, Envelope envelope) {
    return new Batch(time, Bytes.of(new byte[Batch.SEED_BYTES]), List.of(envelope));
  }

  Batch batch(String name) {
    return batch(now(), envelope(name));
  }

  Batch batch(long time) {
    return batch(time, envelope("#" + named.size()));
  }

  Batch batch() {
    return batch(now());
  }

  Batch forgedBatch() {
    Envelope.Header header = new Envelope.Header(client.id(), new SessionId(1, 1), 0, 0);
    return batch(
        now(),
        Envelope.sign(header, List.of(Oracle.forgedCommand()), sim.keys().keyring(SimKeys.ROGUE)));
  }

  long now() {
    return sim.scheduler().clock(() -> 0).wallMillis();
  }

  Cluster cluster() {
    return sim.keys().cluster();
  }

  ToClient.Status status(int index) {
    sim.await("the replica has answered", () -> sim.status(index).isPresent());
    return sim.status(index).orElseThrow();
  }

  long view(int index) {
    return status(index).executed().view();
  }

  /** Takes over a replica, with its keys and its USIG as they are. */
  Faulty takeOver(int index) {
    sim.writeOff(sim.replica(index));
    return new Faulty(this, new ReplicaId(index));
  }

  Actor actor(Principal identity) {
    return new Actor(sim, identity);
  }
}
