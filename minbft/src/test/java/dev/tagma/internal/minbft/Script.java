package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Snapshot;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.sim.Oracle;
import dev.tagma.internal.sim.Scheduler;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.Simulation;
import dev.tagma.internal.usig.Usig;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * A simulated MinBFT cluster for a scripted schedule. Replicas are correct until the script takes
 * one over.
 */
final class Script {
  static final int INTERVAL = 4;
  static final int WINDOW = 16;

  final Oracle oracle = new Oracle();
  final Simulation sim;
  final SimClient client;

  /** Makes a cluster whose replicas have not started. */
  Script(int f, long seed, Cadence cadence) {
    sim = new Simulation(
        new Scheduler(seed),
        new SimKeys(ProtocolKind.MINBFT, f, cadence, UsigForm.HMAC),
        oracle.service());
    client = sim.newClient(SimKeys.WRITERS.get(0), 120_000);
  }

  Script(int f) {
    this(f, 1, new Cadence(INTERVAL, Cadence.MAX_BYTES));
  }

  Script start(int... replicas) {
    IntStream.of(replicas).forEach(index -> sim.replica(index).start());
    return this;
  }

  /** Completes writes, each in a slot of its own. */
  void write(int count) {
    for (int i = 0; i < count; i++) {
      assertThat(sim.await(oracle.write(client, false, 10))).isInstanceOf(Outcome.Done.class);
    }
  }

  /** Lets everything that is going to happen, happen. */
  void settle() {
    sim.scheduler().runFor(3_000);
    oracle.verify();
  }

  /** Cuts a replica off from the other replicas, and not from clients. */
  void isolate(int index) {
    ReplicaId replica = new ReplicaId(index);
    sim.network()
        .setFilter((from, to, message) -> !(from instanceof ReplicaId
            && to instanceof ReplicaId
            && (from.equals(replica) || to.equals(replica))));
  }

  /** Returns a batch with a new session's first command. */
  Batch batch(long time) {
    Envelope.Header header = new Envelope.Header(
        client.id(), new SessionId(1, sim.scheduler().random().nextLong()), 0, 0);
    Envelope envelope = Envelope.sign(
        header, List.of(oracle.issue(client, false, 0)), sim.keys().keyring(client.id()));
    return new Batch(time, Bytes.of(new byte[Batch.SEED_BYTES]), List.of(envelope));
  }

  Batch batch() {
    return batch(0);
  }

  /** Takes over a replica, with its keys and its USIG as they are. */
  Faulty takeOver(int index) {
    sim.replica(index).kill();
    return new Faulty(new ReplicaId(index));
  }

  /** Returns a process that says only what the script has it say. */
  Puppet puppet(Principal identity) {
    return new Puppet(identity);
  }

  /** Returns the MinBFT message in what one replica sent another, if it is one. */
  static Optional<Message> decode(Principal from, Principal to, byte[] bytes) {
    Decoder in = new Decoder(bytes);
    return from instanceof ReplicaId && to instanceof ReplicaId && in.tag() == PeerMessage.PROTOCOL
        ? Optional.of(Message.read(in))
        : Optional.empty();
  }

  class Puppet implements Receiver {
    private final Map<Principal, Link> links = new HashMap<>();

    Puppet(Principal identity) {
      sim.network().join(identity, this);
      sim.scheduler().runFor(1);
    }

    void sendBytes(byte[] message, int... replicas) {
      for (int index : replicas) {
        ReplicaId replica = new ReplicaId(index);
        sim.await("the puppet is connected", () -> links.containsKey(replica));
        links.get(replica).send(message);
      }
    }

    @Override
    public void opened(Link link) {
      links.put(link.peer(), link);
    }

    @Override
    public void received(Link link, byte[] message, Runnable done) {
      done.run();
    }

    @Override
    public void closed(Link link) {
      links.remove(link.peer(), link);
    }
  }

  /**
   * A Byzantine replica. It can do anything but make its USIG certify two messages as one number.
   */
  final class Faulty extends Puppet {
    private final ReplicaId id;
    private final Usig usig;

    /** The history that its PREPAREs extend. */
    Position tip = new Position(0, 0, sim.keys().cluster().digest());

    Faulty(ReplicaId id) {
      super(id);
      this.id = id;
      usig = sim.keys().usig(id, sim.replica(id.index()).counterValuesSpent());
    }

    Certified certify(Vote... votes) {
      Bundle bundle = new Bundle(id, usig.counter() + 1, List.of(votes));
      return new Certified(
          bundle, usig.createUi(bundle.counter(), bundle.digest(sim.keys().cluster())));
    }

    /** Certifies the PREPARE of a batch for the slot after its tip. */
    Certified prepare(Batch batch) {
      tip = new Position(0, tip.slot() + 1, Position.extend(tip.history(), batch.digest()));
      return certify(new Vote.Prepare(tip, batch.digest()));
    }

    /** Sends a batch and its PREPARE, as a correct primary would. */
    Certified propose(Batch batch, int... replicas) {
      Certified prepare = prepare(batch);
      offer(batch, replicas);
      send(prepare, replicas);
      return prepare;
    }

    Message.Checkpoint checkpoint(Snapshot snapshot, Long... marks) {
      Message.Claim claim = new Message.Claim(id, 0, snapshot, List.of(marks));
      return new Message.Checkpoint(
          claim, sim.keys().keyring(id).sign(Purpose.CHECKPOINT, claim.digest()));
    }

    void offer(Batch batch, int... replicas) {
      sendBytes(new PeerMessage.Offer(batch).encode(), replicas);
    }

    void send(Message message, int... replicas) {
      sendBytes(PeerMessage.ofProtocol(message), replicas);
    }
  }
}
